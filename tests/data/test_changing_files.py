import os
import shutil
from contextlib import suppress

import pytest

import partree
from partree.api import learning, sampling
from partree.cli import main
from partree.data.dialect import Dialect
from partree.data.loading import inspection
from partree.data.loading.copies import sampled_blocks
from partree.data.loading.passes import ShareReader
from partree.data.new_rows import readings as new_readings
from partree.data.readers.files import open_file
from tests.data.formats import FILES, cut_at, write

TABLE = cut_at(20)
CHANGED = "changed while it was read"


def rewrite_keeping_size(path):
    before = path.stat()
    while path.stat().st_mtime_ns == before.st_mtime_ns:  # which may move only every few ms
        write(path, cut_at(40))


def replace(path):
    write(new := path.with_name(f"_{path.name}"), cut_at(40))
    new.replace(path)


CHANGES = {
    "fewer rows": lambda path: write(path, cut_at(20, rows=30)),
    "more rows": lambda path: write(path, cut_at(20, rows=90)),
    "numbers become words": lambda path: write(path, TABLE | {"x": ["a long word"] * 60}),
    "other columns": lambda path: write(path, {"another": TABLE["x"], "y": TABLE["y"]}),
    "cut in a row": lambda path: os.truncate(path, path.stat().st_size // 2),
    "same size": rewrite_keeping_size,
    "replaced": replace,
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture
def change_before(monkeypatch):
    def arrange(module, name, change):
        step = getattr(module, name)

        def changing(*arguments, **keywords):
            change()
            return step(*arguments, **keywords)

        monkeypatch.setattr(module, name, changing)

    return arrange


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(("data", "file"), FILES.items())
def test_training_refuses_a_file_that_changes_after_it_is_opened(
    tmp_path, change_before, data, file, change
):
    write(tmp_path / file, TABLE)
    change_before(ShareReader, "survey", lambda: CHANGES[change](tmp_path / file))
    with pytest.raises(partree.InputError, match=f"{file} {CHANGED}"):
        partree.train(tmp_path / data, "y")


@pytest.mark.parametrize("name", ["part.csv", "part.parquet"])
@pytest.mark.parametrize("batches_read", [1, 2], ids=["halfway", "after the last batch"])
def test_a_change_during_a_pass_is_refused(tmp_path, monkeypatch, name, batches_read):
    monkeypatch.setattr("partree.data.readers.delimited._BLOCK_BYTES", 5000)
    monkeypatch.setattr("partree.data.source._BATCH_CELLS", 1)
    write(tmp_path / name, cut_at(20, rows=2000))
    batches = open_file(tmp_path / name, ["y"], Dialect()).batches(["x", "y"], 0, None)
    for _ in range(batches_read):
        next(batches)
    os.truncate(tmp_path / name, 1000)
    with pytest.raises(partree.InputError, match=CHANGED):
        next(batches)


@pytest.mark.parametrize("name", ["part.csv", "part.parquet", "part.xlsx"])
@pytest.mark.parametrize(
    ("command", "module", "step"),
    [
        ("predict model.json {} -o out.csv", new_readings, "settle"),
        ("evaluate model.json {}", new_readings, "settle"),
        ("inspect {}", inspection, "settle"),
        ("cv {} --target y", ShareReader, "survey"),
        ("sample {} --target y --size 9 --stratum-size 9 -o out.csv", sampling, "find_strata"),
        ("sample {} --target y --size 9 --stratum-size 9 -o out.csv", sampling, "copy_rows"),
    ],
    ids=["predict", "evaluate", "inspect", "cv", "sample's strata", "sample's rows"],
)
def test_commands_exit_2_and_write_nothing(
    tmp_path, monkeypatch, capsys, change_before, name, command, module, step
):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / name, TABLE)
    partree.train(TABLE, "y").save("model.json")
    change_before(module, step, lambda: CHANGES["fewer rows"](tmp_path / name))
    monkeypatch.setattr("sys.argv", ["partree", *command.format(name).split()])
    with pytest.raises(SystemExit, match="2"):
        main()
    assert f"{name} {CHANGED}" in capsys.readouterr().err
    assert not (tmp_path / "out.csv").exists()


def test_a_sample_is_of_the_files_that_a_folder_had_at_the_start(
    tmp_path, monkeypatch, change_before
):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "parts/1.csv", TABLE)
    change_before(sampling, "find_strata", lambda: write(tmp_path / "parts/0.csv", TABLE))
    command = "partree sample parts --target y --size 40 --stratum-size 9 -o out.csv"
    monkeypatch.setattr("sys.argv", command.split())
    with suppress(SystemExit):
        main()
    assert len((tmp_path / "out.csv").read_text().splitlines()) == 1 + 40


def test_validation_rows_that_change_while_the_tree_grows_are_refused(tmp_path, change_before):
    write(path := tmp_path / "held-out.csv", TABLE)
    change_before(learning, "validation_trials", lambda: CHANGES["fewer rows"](path))
    with pytest.raises(partree.InputError, match=f"held-out.csv {CHANGED}"):
        partree.train(TABLE, "y", prune="reduced-error", validation=path)


def test_reading_a_file_or_writing_beside_it_is_no_change(tmp_path, change_before):
    write(path := tmp_path / "part.csv", TABLE)
    change_before(ShareReader, "survey", lambda: shutil.copy(path, tmp_path / "backup.csv"))
    assert partree.train(tmp_path, "y").hash == partree.train(TABLE, "y").hash


@pytest.mark.parametrize("sample_bytes", [0, 10**5, 2**24])
@pytest.mark.parametrize("size", [0, 5000, 10**5, 2**24 + 1, 10**13])
def test_copies_are_compared_from_end_to_end_within_the_sample(size, sample_bytes):
    blocks = sampled_blocks(size, sample_bytes)
    assert (blocks[0][0], sum(blocks[-1])) == (0, size)
    assert 0.99 * min(size, sample_bytes) <= sum(length for _, length in blocks)
    assert sum(length for _, length in blocks) <= max(sample_bytes, 3 * 4096)
