"""Predicting and evaluating on the ranks, against the same on one process."""

import os
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import partree
from partree.api.predictions import write_predictions, write_predictions_on
from partree.comm.world import adopt
from partree.data.given import Paths
from tests.tables import large_mixed

pytestmark = pytest.mark.mpi
EXTRAS = ["proba", "explain"]


@pytest.fixture
def comm(world, folder, monkeypatch):
    monkeypatch.chdir(folder)
    own = adopt(world)
    yield own
    own.close()


def prepare(comm, table, new, target="class", **options):
    """Writes model.json, and `new` as new.csv and new.parquet."""
    if comm.rank == 0:
        said(partree.train, table, target, prune="none", **options)[0].save("model.json")
        pyarrow.csv.write_csv(pa.table(new), "new.csv")
        pq.write_table(pa.table(new), "new.parquet", row_group_size=100)
    comm.barrier()


def said(function, *arguments, **keywords):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", partree.PartreeWarning)
        result = function(*arguments, **keywords)
    return result, [str(each.message) for each in caught]


def predict(comm, data, output, extras=()):
    arguments = Path("model.json"), Paths([data]), Path(output), extras, {}
    messages = said(write_predictions_on, comm, *arguments)[1]
    comm.barrier()
    return messages


def predict_alone(data, output, extras=()):
    return said(write_predictions, Path("model.json"), Paths([data]), Path(output), extras, {})[1]


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def with_new_words(rows):
    new = large_mixed(rows, seed=1)
    new["word"][rows // 3 :: 7] = [f"n{row % 50}" for row in range(rows // 3, rows, 7)]
    return new


@pytest.mark.parametrize("ids", [[2**62 + 1], [2**62 + 1, 0.5, None]])
def test_kept_columns_have_one_type_in_all_parts(comm, ids):
    prepare(comm, {"x": [1, 2], "class": ["a", "b"]}, {"x": [1]})
    names = [f"new-{place}.parquet" for place in range(len(ids))]
    for name, cell in zip(names, ids, strict=True) if comm.rank == 0 else ():
        pq.write_table(pa.table({"x": [1], "id": [cell]}), name)
    comm.barrier()
    arguments = Path("model.json"), Paths(names), Path("kept.parquet"), ["leaf"], {}
    write_predictions_on(comm, *arguments, keep=["id"])
    comm.barrier()
    expected = ids if len(ids) == 1 else [cell and str(cell) for cell in ids]
    assert pq.read_table("kept.parquet")["id"].to_pylist() == expected


@pytest.mark.parametrize("data", ["new.csv", "new.parquet"])
@pytest.mark.parametrize("rows", [0, 1, 500])
def test_parts_have_the_rows_of_one_process(comm, data, rows):
    prepare(comm, large_mixed(900), with_new_words(rows), max_depth=5)
    messages = [predict(comm, data, output, EXTRAS) for output in ("out", "out.parquet")]
    if comm.rank:
        assert messages == [[], []]
        return
    assert messages == [predict_alone(data, name, EXTRAS) for name in ("1.csv", "1.parquet")]
    header, *lines = Path("1.csv").read_text().splitlines()
    parts = [Path("out", name).read_text().splitlines() for name in names_in("out")]
    assert len(parts) == min(max(rows, 1), comm.size)
    assert {part[0] for part in parts} == {header}
    assert [line for part in parts for line in part[1:]] == lines
    tables = [pq.read_table(Path("out.parquet", name)) for name in names_in("out.parquet")]
    assert pa.concat_tables(tables) == pq.read_table("1.parquet")


@pytest.mark.parametrize("output", ["out.csv", "out.tsv"])
@pytest.mark.parametrize("extras", [[], EXTRAS])
def test_a_joined_file_has_the_same_bytes_if_only_late_rows_need_quotes(comm, output, extras):
    labels = ["plain", "=1+1", 'a,\t"b"\nc']
    prepare(comm, {"x": [0, 1, 2], "class": labels}, {"x": [0] * 30 + [1, 2, 0]})
    messages = predict(comm, "new.csv", output, extras)
    if comm.rank == 0:
        joined = Path(output).read_bytes()
        assert len(messages) == 1
        assert messages == predict_alone("new.csv", output, extras)
        assert joined == Path(output).read_bytes()
        parsing = pyarrow.csv.ParseOptions(delimiter="\t" if "tsv" in output else ",")
        read = pyarrow.csv.read_csv(output, parse_options=parsing)["prediction"].to_pylist()
        assert read[-3:] == ["'=1+1", labels[2], "plain"]


def test_a_bad_cell_in_the_last_share_leaves_no_output(comm):
    prepare(comm, {"x": [0, 1], "class": ["a", "b"]}, {"x": ["1"] * 30 + ["oops"]})
    for output in ("out", "out.csv"):
        with pytest.raises(partree.InputError, match="has 'oops' in it"):
            predict(comm, "new.csv", output)
    comm.barrier()
    assert names_in(".") == ["model.json", "new.csv", "new.parquet"]


@pytest.mark.parametrize("settled_by", ["x", "untested"])
def test_the_last_ranks_rows_settle_a_spelling(comm, settled_by):
    new = {"x": ["1.234"] * 30, "untested": ["1"] * 30}
    new[settled_by][-1] = "1.234,5"
    prepare(comm, {"x": [1, 1000], "untested": [0, 0], "class": ["small", "large"]}, new)
    predict(comm, "new.csv", "out.csv")
    assert Path("out.csv").read_text().split() == ["prediction", *["large"] * 30]


def test_only_a_folder_of_parts_is_replaced(comm):
    prepare(comm, {"x": [0, 1], "class": ["a", "b"]}, {"x": [0] * 30})
    if comm.rank == 0:
        for name in ("empty", "old", "other", "other/part-00000.csv"):
            Path(name).touch() if "." in name else Path(name).mkdir(0o700)
        for name in ("old", "other"):
            Path(name, "part-00077-predictions.parquet").touch()
    for name in ("empty", "old"):
        predict(comm, "new.csv", name)
        assert names_in(name) == [f"part-{rank:05}-predictions.csv" for rank in range(comm.size)]
        assert Path(name).stat().st_mode & 0o777 == 0o700
    for data, name, reason in [
        ("new.csv", "other", "it holds part-00000.csv"),
        ("new.csv", "new.parquet", "it is a file"),
        ("new.csv", "new.csv", "it is also an input"),
        ("old", "old", "it holds an input"),
        ("new.csv", "absent/out", "No such file"),
    ]:
        with pytest.raises(partree.InputError, match=reason):
            predict(comm, data, name)
    assert len(names_in("other")) == 2
    assert not list(Path().glob(".*"))


def test_a_rank_that_cannot_see_the_folder_is_named(comm, monkeypatch):
    prepare(comm, {"x": [0, 1], "class": ["a", "b"]}, {"x": [0] * 30})
    if comm.rank == comm.size - 1:
        monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(partree.InputError, match=f"rank {comm.size - 1}, on .* does not share"):
        predict(comm, "new.csv", "out")
    comm.barrier()
    assert names_in(".") == ["model.json", "new.csv", "new.parquet"]


@pytest.mark.parametrize("rows", [1, 500])
@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("class", {}),
        ("class", {"weight": "ages"}),
        ("wide", {"task": "regression"}),
        ("few", {"exposure": "ages"}),
    ],
)
def test_evaluate_gives_the_measures_of_one_process(comm, target, options, rows):
    table, new = large_mixed(900), with_new_words(rows)
    table["ages"] += 1
    new["ages"] += 1
    new["class"][9::11], new["class"][300::13] = "new", "odd"
    new[target] = pa.array(new[target], mask=np.arange(rows) % 17 == 5)
    prepare(comm, table, new, target, max_depth=5, **options)
    model = partree.load("model.json")
    for data in ("new.csv", "new.parquet"):
        result, messages = said(model._evaluate_on, comm, Paths([data]), {}, 1)
        if comm.rank == 0:
            expected, expected_messages = said(model.evaluate, data)
            assert result.pop("r2", 0) == pytest.approx(expected.pop("r2", 0), abs=1e-12)
            assert (result, messages) == (expected, expected_messages)


def test_evaluate_pools_labels_that_are_too_many_only_together(comm):
    new = {"x": [0] * 1201, "class": ["a", *(f"n{row}" for row in range(1200))]}
    prepare(comm, {"x": [0, 1], "class": ["a", "b"]}, new)
    model = partree.load("model.json")
    on_ranks = said(model._evaluate_on, comm, Paths(["new.csv"]), {}, 1)
    assert comm.rank or on_ranks == said(model.evaluate, "new.csv")


def test_a_bad_weight_in_the_last_share_ends_all_ranks(comm):
    new = {"x": [0] * 30, "w": [1] * 29 + [-1], "class": ["a"] * 30}
    prepare(comm, {"x": [0, 1], "w": [1, 2], "class": ["a", "b"]}, new, weight="w")
    with pytest.raises(partree.InputError, match="'w' has -1"):
        partree.load("model.json")._evaluate_on(comm, Paths(["new.csv"]), {}, 1)
