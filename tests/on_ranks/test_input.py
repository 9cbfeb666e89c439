import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import partree
from partree.comm.world import adopt
from partree.data.agrawal import Agrawal, Recipe
from partree.data.given import Paths, Table
from partree.data.loading.shards import load_shard
from partree.engine.lists.building import build_lists
from partree.options import Options
from partree.storage.store import Store
from tests.tables import large_mixed

pytestmark = pytest.mark.mpi
OPTIONS = {"prune": "none", "max_depth": 5}


def on_first_rank(world, write):
    if world.rank == 0:
        write()
    world.Barrier()


def write_parts(folder, table, edges):
    for part, (start, stop) in enumerate(zip(edges, edges[1:], strict=False)):  # noqa: RUF007
        pq.write_table(table[start:stop], folder / f"part-{part}.parquet", row_group_size=300)


@pytest.mark.parametrize("form", ["one csv", "one parquet", "uneven parts"])
def test_files_are_dealt_evenly_and_give_the_one_rank_tree(world, folder, form):
    table = pa.table(large_mixed(2000)).drop_columns("narrow")  # float32 changes as text
    writers = {
        "one csv": lambda: pyarrow.csv.write_csv(table, folder / "all.csv"),
        "one parquet": lambda: write_parts(folder, table, [0, 2000]),
        "uneven parts": lambda: write_parts(folder, table, [0, 0, 7, 1500, 2000]),
    }
    on_first_rank(world, writers[form])
    model = partree.train(folder, "class", comm=world, **OPTIONS)
    assert model.hash == partree.train(table, "class", **OPTIONS).hash
    rows = [rank["rows"] for rank in model.report["per_rank"]]
    assert max(rows) - min(rows) <= (40 if form == "one csv" else 1)  # text is dealt by bytes


@pytest.mark.parametrize(
    "names",
    [["0.csv.gz"], [f"{n}.csv.gz" for n in range(9)], ["0.csv", "1.parquet", "2.csv.gz", "3.csv"]],
    ids=["one packed", "many packed", "mixed"],
)
def test_ranks_hold_the_rows_of_packed_and_mixed_files_in_order(world, folder, names):
    rows = 200 * len(names)
    frame = pd.DataFrame({"x": range(rows), "class": ["a", "b"] * (rows // 2)})

    def write():
        for part, name in enumerate(names):
            own = frame[200 * part :][:200]
            (own.to_csv if "csv" in name else own.to_parquet)(folder / name, index=False)

    on_first_rank(world, write)
    shard = load_shard(Paths([str(folder)]), Options(target="class"), adopt(world), Store())
    by_rank = world.allgather(shard.whole().columns[0].tolist())
    assert [x for own in by_rank for x in own] == list(range(rows))
    if len(names) == 9:
        assert all(own and len(own) % 200 == 0 for own in by_rank)


def test_a_late_rank_can_overturn_the_first_rows_kinds(world, folder):
    codes = [f"{row % 5:03}" for row in range(300)] + ["5more"] * 100
    table = {"code": codes, "x": ["1.234"] * 399 + ["0,5"], "class": ["a", "b"] * 200}
    on_first_rank(world, lambda: pd.DataFrame(table).to_csv(folder / "t.csv", index=False))
    with warnings.catch_warnings(action="ignore"):
        shard = load_shard(Paths([str(folder)]), Options(target="class"), adopt(world), Store())
    assert shard.schema.columns[0].categories == ("000", "001", "002", "003", "004", "5more")
    values = np.concatenate(world.allgather(shard.whole().columns[1]))
    assert values.tolist() == [1234] * 399 + [0.5]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_local_files_are_shared_by_the_ranks_that_see_them(world, folder, monkeypatch, suffix):
    """Two working folders stand for two hosts, whose ranks alternate."""
    frame = pd.DataFrame(large_mixed(900)).drop(columns="narrow")

    def write():
        for host, own in enumerate((frame[:200], frame[200:])):
            (folder / str(host)).mkdir()
            getattr(own, f"to_{suffix}")(folder / f"{host}/rows.{suffix}", index=False)

    on_first_rank(world, write)
    monkeypatch.chdir(folder / str(world.rank % 2))
    with pytest.raises(partree.InputError, match=r"different files.*local_files=True"):
        partree.train(f"rows.{suffix}", "class", comm=world)
    model = partree.train(f"rows.{suffix}", "class", comm=world, local_files=True, **OPTIONS)
    assert model.hash == partree.train(frame, "class", **OPTIONS).hash
    rows = [rank["rows"] for rank in model.report["per_rank"]]
    assert (sum(rows[::2]), sum(rows[1::2])) == (200, 700)
    assert min(rows) > 0


def test_local_files_that_are_copies_get_a_warning(world, folder, monkeypatch):
    (own := folder / str(world.rank)).mkdir()
    (own / "rows.csv").write_text("x,class\n1,a\n2,b\n")
    monkeypatch.chdir(own)
    with warnings.catch_warnings(record=True, action="always") as given:
        partree.train("rows.csv", "class", comm=world, local_files=True, prune="none")
    assert any("count twice" in str(each.message) for each in given) == (world.rank == 0)


def test_generated_rows_do_not_depend_on_the_ranks(world):
    source = Agrawal(Recipe(rows=3001, function=5, label_noise=0.1, perturbation=0.05))
    together = partree.train(source, "class", comm=world, **OPTIONS)
    assert together.hash == partree.train(source, "class", **OPTIONS).hash


def test_a_stray_word_in_the_last_ranks_share_is_named(world, folder):
    lines = ["amount,class", *(f"{row},{row % 2}" for row in range(100_000)), "X,1"]
    on_first_rank(world, lambda: (folder / "t.csv").write_text("\n".join(lines)))
    with pytest.raises(partree.InputError, match=r"'amount'.*line 100,002 .*'X'.*`categorical`"):
        partree.train(folder / "t.csv", "class", comm=world)


@pytest.mark.parametrize("fault", ["missing", "truncated", "other columns"])
def test_a_bad_shard_is_named_on_every_rank(world, folder, fault):
    table, bad = pa.table(large_mixed(900)), folder / "part-2.parquet"
    faults = {
        "missing": bad.unlink,
        "truncated": lambda: bad.write_bytes(bad.read_bytes()[:-50]),
        "other columns": lambda: pq.write_table(table.drop_columns("few"), bad),
    }
    on_first_rank(world, lambda: (write_parts(folder, table, [0, 300, 600, 900]), faults[fault]()))
    paths = [folder / f"part-{part}.parquet" for part in range(3)]
    with pytest.raises(partree.InputError, match=r"part-2\.parquet"):
        partree.train(paths, "class", comm=world)


def test_a_query_that_one_rank_cannot_use_ends_all_ranks(world):
    query = "SELECT 1" if world.rank == world.size - 1 else None
    with pytest.raises(partree.InputError, match="`query` needs a database URI"):
        partree.train({"x": [1.0], "class": ["a"]}, "class", comm=world, query=query)


def test_ranks_with_different_options_are_refused(world):
    with pytest.raises(partree.InputError, match="different options"):
        partree.train({"x": [1.0], "class": ["a"]}, "class", comm=world, max_depth=world.rank)


@pytest.mark.parametrize("column", ["few", "wide", "gappy"])
def test_the_parallel_sort_is_sorted_and_balanced(world, column):
    table, comm = large_mixed(40_000, seed=world.rank), adopt(world)
    own = {"x": table[column], "class": table["class"]}
    shard = load_shard(Table(own), Options(target="class"), comm, Store())
    section = build_lists(shard, comm, "rows", "row and label")[0].read(0)
    values = section.values[section.entries >> section.packing.key_shift]
    expected = np.sort(np.concatenate(world.allgather(table[column])))
    np.testing.assert_array_equal(np.concatenate(world.allgather(values)), expected)
    assert len(values) == pytest.approx(40_000, rel=0.15)
