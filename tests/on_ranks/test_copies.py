"""Ranks that start in folders of their own, as if each were on a host with its own disk."""

import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pytest

import partree
from partree.data.loading import copies, dealing
from tests.data.formats import FILES, cut_at, write

pytestmark = pytest.mark.mpi
SOURCES = FILES | {"sqlite:///part.db#t": "part.db"}


@pytest.fixture(autouse=True)
def own_folder(world, folder, monkeypatch):
    (folder / f"rank-{world.rank}").mkdir()
    monkeypatch.chdir(folder / f"rank-{world.rank}")


@pytest.fixture
def is_last(world):
    return world.rank == world.size - 1


@pytest.mark.parametrize(("data", "file"), SOURCES.items())
def test_different_files_of_one_size_are_refused(world, is_last, data, file):
    write(Path(file), cut_at(40 if is_last else 20))
    assert len(set(world.allgather(Path(file).stat().st_size))) == 1
    named = "" if file.endswith(".xlsx") else file  # a workbook holds the time of its saving
    with pytest.raises(partree.InputError, match=f"different files at {named}.*different path"):
        partree.train(data, "y", comm=world)


@pytest.mark.parametrize(("data", "file"), SOURCES.items())
def test_copies_of_one_file_are_shared_out(world, data, file):
    if world.rank == 0:
        write(Path(file), cut_at(20))
    world.Barrier()
    if world.rank:
        shutil.copytree("../rank-0", ".", dirs_exist_ok=True, copy_function=shutil.copyfile)
    world.Barrier()
    assert partree.train(data, "y", comm=world).hash == partree.train(data, "y").hash


def test_a_file_that_only_one_rank_would_open_is_compared_too(world, is_last):
    for part in range(world.size):
        write(Path(f"parts/{part}.csv"), cut_at(40 if is_last and part == world.rank else 20))
    with pytest.raises(partree.InputError, match=rf"different files at parts/{world.size - 1}\."):
        partree.train("parts", "y", comm=world)


def test_folders_with_different_names_in_them_are_refused(world):
    write(Path(f"parts/{world.rank}.csv"), cut_at(20))
    with pytest.raises(partree.InputError, match=r"different files at parts\. .*different path"):
        partree.train("parts", "y", comm=world)


def test_large_files_that_differ_only_in_the_middle_are_refused(world, is_last, monkeypatch):
    monkeypatch.setattr(copies, "_SAMPLE_BYTES", 2**15)
    table = cut_at(20, rows=40_000)
    table["y"][9_000:16_000] = [int(is_last)] * 7_000
    write(Path("part.csv"), table)
    with pytest.raises(partree.InputError, match="different files"):
        partree.train("part.csv", "y", comm=world)


def test_rows_in_sqlites_log_are_compared(world, is_last):
    write(Path("part.db"), cut_at(20))
    with closing(sqlite3.connect("part.db", isolation_level=None)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("UPDATE t SET x = x + ?", [1 + is_last])
        assert len(set(world.allgather(Path("part.db").read_bytes()))) == 1
        with pytest.raises(partree.InputError, match=r"different files at part\.db"):
            partree.train("sqlite:///part.db#t", "y", comm=world)


def test_with_a_different_path_each_rank_reads_its_own_rows(world):
    write(Path("part.parquet"), cut_at(20 + world.rank))
    paths = world.allgather(Path("part.parquet").absolute())
    with warnings.catch_warnings():
        warnings.simplefilter("error", partree.PartreeWarning)
        model = partree.train(paths[world.rank], "y", comm=world, prune="none")
    assert model.hash == partree.train(paths, "y", prune="none").hash


def test_one_file_under_different_paths_gets_a_warning(world, is_last, folder, recwarn):
    if is_last:
        write(folder / "all.csv", cut_at(20))
    world.Barrier()
    partree.train("../all.csv" if is_last else folder / "all.csv", "y", comm=world)
    assert any("rows count twice" in str(each.message) for each in recwarn) == (world.rank == 0)


@pytest.mark.parametrize("name", ["all.csv", "all.parquet", "all.arff"])
def test_a_shared_file_that_is_replaced_after_its_rows_were_counted(
    world, folder, monkeypatch, name
):
    def replace_with(table):
        if world.rank == 0:
            write(Path(name), table)
            Path(name).replace(folder / name)
        world.Barrier()

    def windows_after_replacing(*arguments, windows=dealing.windows):
        replace_with(cut_at(20, rows=90))
        return windows(*arguments)

    replace_with(cut_at(20))
    monkeypatch.setattr(dealing, "windows", windows_after_replacing)
    with pytest.raises(partree.InputError, match=f"{name} changed while it was read"):
        partree.train(folder / name, "y", comm=world)
