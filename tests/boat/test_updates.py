from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import partree
from tests.commands import partree as command
from tests.tables import by_a_clear_rule, large_mixed


@pytest.fixture(autouse=True)
def _trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pq.write_table(by_a_clear_rule(20_000), "old.parquet")
    partree.train("old.parquet", "class", algorithm="boat", keep_state=True).save("model.json")


def retrained():
    return partree.train(["old.parquet", "new.parquet"], "class").hash


def test_rows_like_the_old_ones_need_no_old_file():
    pq.write_table(by_a_clear_rule(5000, 1), "new.parquet")
    expected = retrained()
    Path("old.parquet").unlink()
    assert partree.update("model.json", "new.parquet").hash == expected


@pytest.mark.thorough
def test_the_command_replaces_the_model_and_its_state():
    pq.write_table(by_a_clear_rule(5000, 1, has_shifted=True), "new.parquet")
    command("update", "model.json", "new.parquet", "-n", 2)
    assert partree.load("model.json").hash == retrained()
    assert "not added again" in command("update", "model.json", "new.parquet").stderr
    assert partree.load("model.json").hash == retrained()


def test_columns_in_another_order_and_fewer_classes():
    new = by_a_clear_rule(5000, 1)
    new = new.filter(pc.equal(new["class"], "B")).select(new.column_names[::-1])
    pq.write_table(new, "new.parquet")
    assert partree.update("model.json", "new.parquet").hash == retrained()


def test_a_new_class_reads_all_rows_again():
    new = by_a_clear_rule(500, 1).drop_columns("class")
    pq.write_table(new.append_column("class", pa.array(["C"] * 500)), "new.parquet")
    with pytest.warns(partree.PartreeWarning, match="all rows were read"):
        assert partree.update("model.json", "new.parquet").hash == retrained()


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda: Path("old.parquet").unlink(), r"old\.parquet is gone"),
        (lambda: pq.write_table(by_a_clear_rule(99), "old.parquet"), r"old\.parquet has changed"),
        (lambda: Path("model.json.state").unlink(), "keep_state=True"),
        (lambda: Path("model.json.state").write_bytes(b"PK"), "damaged"),
        (lambda: partree.train(large_mixed(999), "class").save("model.json"), "another model"),
    ],
)
@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_what_an_update_cannot_do_without(damage, cause):
    pq.write_table(by_a_clear_rule(5000, 1, has_shifted=True), "new.parquet")
    damage()
    with pytest.raises(partree.InputError, match=cause):
        partree.update("model.json", "new.parquet")


@pytest.mark.parametrize("flag", ["--output", "--report"])
def test_no_output_replaces_the_old_rows(flag):
    pq.write_table(by_a_clear_rule(500, 1), "new.parquet")
    ended = command("update", "model.json", "new.parquet", flag, "old.parquet", status=2)
    assert "also an input" in ended.stderr
    assert pq.read_table("old.parquet").num_rows == 20_000


def test_two_copies_of_a_new_file_are_refused():
    for name in ("a.parquet", "b.parquet"):
        pq.write_table(by_a_clear_rule(500, 1), name)
    with pytest.raises(partree.InputError, match=r"b\.parquet has the same rows as .*a\.parquet"):
        partree.update("model.json", ["a.parquet", "b.parquet"])


@pytest.mark.parametrize(
    ("old", "new"), [("2020-03-19", "19/03/2020"), (str(2**53 + 4), str(2**53 + 5))]
)
@pytest.mark.filterwarnings("error::partree.PartreeWarning")
def test_what_a_full_retrain_objects_to_does_not_pass(old, new):
    for name, cell in (("old.csv", old), ("new.csv", new)):
        rows = (f"{row % 9},{cell},{row % 9 > 4}" for row in range(2000))
        Path(name).write_text("\n".join(["x,other,class", *rows]))
    partree.train("old.csv", "class", algorithm="boat", keep_state=True).save("model.json")
    with pytest.raises((partree.InputError, partree.PartreeWarning), match="'other'"):
        partree.update("model.json", "new.csv")


@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_a_state_that_a_small_budget_emptied_is_made_again():
    for seed, memory in enumerate(["20K", None, None], 1):
        pq.write_table(by_a_clear_rule(500, seed), f"{seed}.parquet")
        model = partree.update("model.json", f"{seed}.parquet", memory=memory)
        model.save("model.json")
    assert not model.report["choices"]["read_old_files"]
