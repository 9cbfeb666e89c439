import json
from pathlib import Path

import pytest

from partree import InputError
from partree.lab.records import RESULTS, read_records

RELEASED = Path(__file__).parents[1] / "released" / "v1" / RESULTS


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("ranks", "2000000000"),
        ("parameters.rows", '"many"'),
        ("parameters.algorithm", "[]"),
        ("parameters.max_depth", "[" * 400 + "]" * 400),
        ("unknown", "[" * 100_000 + "]" * 100_000),
        ("seconds.fit", "1e-320"),
        ("seconds.fit", "1e999"),
        ("communication.bytes", "0"),
        ("communication.by_level", "[]"),
        ("per_rank", "[]"),
        ("per_rank.0.peak_memory_bytes", "-1"),
        ("per_rank.0.by_phase.find.seconds_in_calls", "1000"),
        ("shape.columns", "[{}]"),
        ("shape.rows", "1" + "0" * 400),
        ("shape.columns.1.ties", "[[0, 0]]"),
    ],
    ids=lambda text: text[:40],
)
@pytest.mark.parametrize("ending", ["\n", ""])
def test_an_absurd_value_is_refused_by_its_line(path, text, ending, tmp_path):
    runs = map(json.loads, RELEASED.read_text().splitlines())
    parent = run = next(run for run in runs if run["ranks"] == 2)
    *keys, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in keys:
        parent = parent[key]
    parent[last] = "HERE"
    (tmp_path / RESULTS).write_text(json.dumps(run).replace('"HERE"', text) + ending)
    with pytest.raises(InputError, match="line 1 is not the record of a run"):
        read_records(tmp_path)
