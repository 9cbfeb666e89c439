"""results.jsonl, through `partree report`."""

import csv
import json
from collections import defaultdict
from pathlib import Path
from unittest import mock

from partree.lab.records import RESULTS
from tests.fuzz.harness import Sample, command
from tests.fuzz.mutations import mutate_json

QUICK_INPUTS = 20
RELEASED = Path(__file__).parents[2] / "released" / "v1"


def samples(folder):
    write_results(folder)
    return [Sample(RESULTS, mutate_a_line, report_without_drawing)]


def slow_samples(folder):
    write_results(folder)
    return [Sample(RESULTS, mutate_a_line, report)]


def write_results(folder):
    runs = list(map(json.loads, (RELEASED / RESULTS).read_text().splitlines()))
    runs = [
        run for run in runs if run["ranks"] <= 2 and (run["rows"] == 20_000 or run["ranks"] < 2)
    ]
    for column in (column for run in runs for column in run["shape"]["columns"]):
        del column.get("ties", [])[1:]  # each slows the formulas
    failed = {key: runs[0][key] for key in list(runs[0])[:9]}
    failed |= {"status": "failed", "repeat": 1, "error": "it failed"}
    runs[-1]["io"] |= {"on_disk": True, "bytes_read": 900, "bytes_written": 300, "passes": 3.0}
    (folder / RESULTS).write_text("".join(f"{json.dumps(run)}\n" for run in [failed, *runs]))


def mutate_a_line(content, chance):
    lines = content.splitlines()
    place = chance.randrange(len(lines))
    lines[place] = mutate_json(lines[place], chance)
    return b"\n".join(lines) + b"\n"


def report():
    status = command("report", ".")
    assert status == ("the trees differ" in Path("report.html").read_text())
    for table in Path("tables").iterdir():
        for row in csv.DictReader(table.read_text().splitlines()):
            assert not {"nan", "inf", "-inf"} & set(row.values()), (table, row)
            amounts = [cell for key, cell in row.items() if "bytes" in key or key == "seconds"]
            assert all(float(cell) >= 0 for cell in amounts if cell), (table, row)


def report_without_drawing():
    """Drawing takes seconds, and all the rest a few hundredths."""
    with mock.patch("partree.lab.report.page.render", return_value=defaultdict(bytes)):
        report()
