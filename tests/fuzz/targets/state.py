"""States, as `update` reads them: with a checksum, and with none as the first release had."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import partree
from tests.fuzz.harness import Sample
from tests.fuzz.mutations import mutate_array, mutate_bytes, mutate_json
from tests.stored import arrays_of, state_of, with_header, without_checksum
from tests.tables import by_a_clear_rule

QUICK_INPUTS = 40


def samples(folder):
    for seed, name in enumerate(("old", "new")):
        table = by_a_clear_rule(1500, seed)
        gappy = np.where(table["z"].to_numpy() < 0.1, np.nan, table["z"].to_numpy())
        pq.write_table(table.set_column(1, "z", pa.array(gappy)), f"{name}.parquet")
    expected = partree.train(["old.parquet", "new.parquet"], "class").hash
    model = partree.train("old.parquet", "class", algorithm="boat", keep_state=True)
    model.save("checked.json")
    model.save("unchecked.json")
    unchecked = Path("unchecked.json.state")
    unchecked.write_bytes(without_checksum(unchecked.read_bytes()))
    return [
        Sample(f"{name}.state", mutate, partial(_update, name, expected))
        for name in ("checked.json", "unchecked.json")
        for mutate in (mutate_bytes, _mutate_member)
    ]


def _mutate_member(content, chance):
    """The zip's own CRCs stay right."""
    arrays = arrays_of(content)
    name = chance.choice(sorted(arrays))
    if name == "header":
        return state_of(with_header(arrays, mutate_json(arrays[name].tobytes(), chance)))
    try:
        return state_of(arrays | {name: mutate_array(arrays[name], chance)})
    except OverflowError:  # it drew a number that no array of integers can hold
        return _mutate_member(content, chance)


def _update(model, expected):
    assert partree.update(model, "new.parquet").hash == expected
