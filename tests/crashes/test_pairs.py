"""A model and its state belong together, and an update adds each row once."""

import errno
import os
import shutil
import stat
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from tests.crashes.stopping import hidden_files, paused_at_first_rename, stop_at
from tests.fuzz.harness import command
from tests.tables import by_a_clear_rule

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _an_old_pair(_in_a_new_folder):
    for seed, name in enumerate("abcd"):
        pq.write_table(by_a_clear_rule(1000 + seed, seed), f"{name}.parquet")
    trained("a", algorithm="boat", keep_state=True).save("model.json")


def trained(names, **options):
    return partree.train([f"{name}.parquet" for name in names], "class", max_depth=2, **options)


def updated(names):
    return partree.update("model.json", [f"{name}.parquet" for name in names])


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


def give_b_a_new_class():
    table = by_a_clear_rule(200, 1).drop_columns("class")
    pq.write_table(table.append_column("class", pa.array(["C"] * 200)), "b.parquet")


@pytest.mark.parametrize("prepare", [list, give_b_a_new_class])
def test_the_last_update_can_be_repeated(prepare):
    prepare()
    updated("bc").save("model.json")
    with pytest.warns(partree.PartreeWarning, match="not added again"):
        again = updated("cb")
    assert again.hash == trained("abc").hash
    again.save("model.json")
    assert updated("d").hash == trained("abcd").hash


@pytest.mark.parametrize("names", ["a", "b", "bc", "cd"])
def test_any_other_repeat_is_refused(names):
    for name in "bc":
        updated(name).save("model.json")
    with pytest.raises(partree.InputError, match=r"has the rows of .* already"):
        updated(names)


@pytest.mark.parametrize("prepare", [list, give_b_a_new_class])
def test_a_model_that_is_one_update_behind_its_state_catches_up(prepare):
    prepare()
    old = Path("model.json").read_bytes()
    updated("b").save("model.json")
    Path("model.json").write_bytes(old)
    with pytest.raises(partree.InputError, match="another model"):
        updated("c")
    assert updated("b").hash == trained("ab").hash


def test_a_model_that_is_two_updates_behind_is_refused():
    old = Path("model.json").read_bytes()
    for name in "bc":
        updated(name).save("model.json")
    Path("model.json").write_bytes(old)
    with pytest.raises(partree.InputError, match="another model"):
        updated("c")


def test_a_stale_state_is_named_and_never_used():
    plain = trained("a", ignore="z")
    assert plain.hash == partree.load("model.json").hash
    with pytest.warns(partree.PartreeWarning, match=r"model\.json\.state belongs to"):
        plain.save("model.json")
    with pytest.raises(partree.InputError, match="another model"):
        updated("b")


@pytest.mark.filterwarnings("error::partree.PartreeWarning")
def test_loading_and_saving_keeps_the_state_even_after_a_crash():
    model = updated("b")
    assert stop_at(2, lambda: model.save("model.json"), is_counted="os.rename".__eq__)
    partree.load("model.json").save("model.json")
    assert not hidden_files()
    assert updated("c").hash == trained("abc").hash


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_a_full_disk_leaves_the_old_pair(monkeypatch, files_that_fit):
    model, before, synced = updated("b"), contents(), []

    def fsync(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            if len(synced) == files_that_fit:
                raise OSError(errno.ENOSPC, "No space left on device")
            synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)
    with pytest.raises(OSError, match=r"cannot write model\.json.*No space"):
        model.save("model.json")
    assert contents() == before


def test_a_private_state_behind_a_link_stays_so():
    Path("vault").mkdir()
    Path(shutil.move("model.json.state", "vault/state")).chmod(0o600)
    Path("model.json.state").symlink_to("vault/state")
    updated("b").save("model.json")
    assert Path("model.json.state").is_symlink()
    assert stat.S_IMODE(Path("vault/state").stat().st_mode) == 0o600
    assert updated("c").hash == trained("abc").hash


def test_a_second_update_of_one_model_is_refused():
    expected = updated("b").hash
    with (
        paused_at_first_rename(lambda: command("update", "model.json", "b.parquet")) as first,
        pytest.raises(partree.InputError, match="another job is updating"),
    ):
        command("update", "model.json", "c.parquet")
    assert first.exitcode == 0
    assert partree.load("model.json").hash == expected


@pytest.mark.parametrize(
    "flags",
    [
        ("--algorithm", "boat", "--keep-state", "--report", "model.json.state"),
        ("--checkpoint", ".", "-o", "checkpoint.json"),
    ],
)
def test_one_output_does_not_replace_another(flags):
    before = contents()
    with pytest.raises(partree.InputError, match="would both be written"):
        command("train", "a.parquet", "--target", "class", *flags)
    assert contents() == before
