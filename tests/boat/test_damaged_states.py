import json
import shutil
import zipfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from tests.stored import arrays_of, header_of, state_of, with_header, without_checksum
from tests.tables import by_a_clear_rule, random_case

STATE = Path("model.json.state")


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("sound")):
        for seed, name in enumerate(("a", "b", "new")):
            pq.write_table(by_a_clear_rule(2000, seed), f"{name}.parquet")
        files = ["a.parquet", "b.parquet"]
        partree.train(files, "class", algorithm="boat", keep_state=True).save("model.json")
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(sound, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(sound, tmp_path / "copy"))


def assert_refused(state, cause):
    STATE.write_bytes(state)
    with pytest.raises(partree.InputError, match=cause):
        partree.update("model.json", "new.parquet")
    assert STATE.read_bytes() == state


def test_a_state_with_no_checksum_is_used():
    STATE.write_bytes(without_checksum(STATE.read_bytes()))
    model = partree.update("model.json", "new.parquet")
    assert not model.report["choices"]["read_old_files"]
    assert model.hash == partree.train("*.parquet", "class").hash


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
@pytest.mark.parametrize(
    "seeds", [range(5), pytest.param(range(5, 45), marks=pytest.mark.thorough)]
)
def test_no_sound_state_is_refused(seeds):
    """On tables with ties, gaps, infinities and neighbouring floats."""
    for seed in seeds:
        columns, options = random_case(seed)
        options["prune"] = ("none", "mdl", "pessimistic")[seed % 3]
        for name, copies in (("a.parquet", 20), ("b.parquet", 1)):
            pq.write_table(pa.concat_tables([pa.table(columns)] * copies), name)
        model = partree.train("a.parquet", "class", algorithm="boat", keep_state=True, **options)
        model.save("model.json")
        STATE.write_bytes(without_checksum(STATE.read_bytes()))
        expected = partree.train(["a.parquet", "b.parquet"], "class", **options).hash
        assert partree.update("model.json", "b.parquet").hash == expected, seed


def test_one_bit_of_any_array_is_covered_by_the_checksum():
    arrays = arrays_of(STATE.read_bytes())
    for name in arrays.keys() - {"header"}:
        edited = arrays[name].copy()
        edited.reshape(-1).view(np.uint8)[0] ^= 1
        assert_refused(state_of(arrays | {name: edited}), "checksum")
    header = json.dumps(header_of(arrays) | {"fingerprint": 1}).encode()
    assert_refused(state_of(with_header(arrays, header)), "checksum")


@pytest.mark.parametrize(
    ("name", "place", "edit", "cause"),
    [
        ("first_buckets", 1, lambda _: 2**40, "offsets"),
        ("first_buckets", 1, lambda old: old + 1, "out of order"),
        ("column", 0, lambda _: 3, "column that does not exist"),
        ("column", 0, lambda _: 1, "branches are out of order"),
        ("children", 0, lambda _: 0, "do not form a tree"),
        ("edges", 0, lambda _: 9.0, "out of order"),
        ("branches", 0, lambda _: 2, "branch that does not exist"),
        ("branches", 0, lambda _: 1, "branches are out of order"),
        ("counts", 3, lambda old: old + 1, "do not add up"),
        ("highest", 0, lambda _: 9.0, "do not hold their values"),
        ("held_labels", 0, lambda _: 10**6, "class that does not exist"),
        ("held_labels", 0, lambda old: 1 - old, "not counted|do not match its counts"),
        ("held_nodes", 0, lambda _: -1, "node that does not exist"),
        ("held_table", 2, lambda _: 1e9, "not counted"),
    ],
)
def test_an_edit_of_a_state_with_no_checksum(name, place, edit, cause):
    arrays = arrays_of(without_checksum(STATE.read_bytes()))
    arrays[name].flat[place] = edit(arrays[name].flat[place])
    assert_refused(state_of(arrays), cause)


def test_an_edit_that_adds_up_but_moves_a_cut():
    arrays = arrays_of(without_checksum(STATE.read_bytes()))
    for values in (arrays["held_table"][:, 0], arrays["lowest"], arrays["highest"]):
        values[values == 0.51] = 0.509
    arrays["edges"][arrays["edges"] == np.nextafter(0.51, 0)] = 0.508
    assert_refused(state_of(arrays), "does not give the splits")


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_a_file_dropped_from_the_header():
    arrays = arrays_of(without_checksum(STATE.read_bytes()))
    (header := header_of(arrays))["files"].pop()
    rows = by_a_clear_rule(50).drop_columns("class")
    pq.write_table(rows.append_column("class", pa.array(["new"] * 50)), "new.parquet")
    assert_refused(state_of(with_header(arrays, json.dumps(header).encode())), "the model's rows")


def test_a_deeply_nested_header():
    arrays = arrays_of(without_checksum(STATE.read_bytes()))
    assert_refused(state_of(with_header(arrays, b'{"a":' + b"[" * 100_000)), "damaged")


def test_an_array_that_claims_terabytes():
    with zipfile.ZipFile(STATE, "w") as archive, archive.open("header.npy", "w") as member:
        claim = {"descr": "|u1", "fortran_order": False, "shape": (2**42,)}
        np.lib.format.write_array_header_1_0(member, claim)
    assert_refused(STATE.read_bytes(), "damaged")
