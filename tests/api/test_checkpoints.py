import json
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from tests import oracle
from tests.budgets import every_checkpoint, on_disk_with_room_for
from tests.tables import BINARY, large_mixed, random_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
ANY_ALGORITHM = st.sampled_from(BINARY)


@settings(max_examples=80)
@given(st.integers(0, 2**32), ANY_ALGORITHM, ANY_ALGORITHM, st.booleans())
def test_any_algorithm_goes_on_from_any_checkpoint(seed, first, second, stays_on_disk):
    table, options = random_case(seed, most_rows=60)
    expected, options = oracle.grow(table, **options), options | {"prune": "none"}
    with tempfile.TemporaryDirectory() as name:
        with on_disk_with_room_for(12):
            _, saved = every_checkpoint(table, Path(name), algorithm=first, **options)
        for content in saved[seed % 3 :: 3]:
            Path(name, "checkpoint.json").write_bytes(content)
            with on_disk_with_room_for(12) if stays_on_disk else nullcontext():
                model = partree.train(table, "class", algorithm=second, checkpoint=name, **options)
            assert oracle.nodes_of(model) == expected


def test_a_checkpoint_from_inside_the_depth_first_kernel(tmp_path, monkeypatch):
    monkeypatch.setattr("partree.engine.subtrees.builder._CELLS_PER_CALL", 50_000)
    table = large_mixed(5000)
    whole, saved = every_checkpoint(table, tmp_path, prune="none")
    (tmp_path / "checkpoint.json").write_bytes(saved[len(saved) // 2])
    model = partree.train(table, "class", checkpoint=tmp_path, prune="none")
    assert 1 < model.report["resumed_nodes"] < model.nodes
    assert model.hash == whole.hash


@pytest.mark.parametrize("column", ["wide", "word", "class"])
def test_two_swapped_cells_are_refused(tmp_path, column):
    table = large_mixed(500)
    partree.train(table, "class", checkpoint=tmp_path)
    before = (tmp_path / "checkpoint.json").read_bytes()
    other = (table[column] != table[column][0]).argmax()
    table[column][[0, other]] = table[column][[other, 0]]
    with pytest.raises(partree.InputError, match="other rows or columns"):
        partree.train(table, "class", checkpoint=tmp_path)
    assert (tmp_path / "checkpoint.json").read_bytes() == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"max_depth": 3}, "max_depth"),
        ({"criterion": "entropy"}, "criterion"),
        ({"min_samples_leaf": 2}, "min_samples_leaf"),
        ({"ignore": "few"}, "other rows or columns"),
        ({"algorithm": "id3"}, "takes no `checkpoint`"),
    ],
)
def test_changed_options_are_refused(tmp_path, change, cause):
    partree.train(large_mixed(500), "class", checkpoint=tmp_path)
    with pytest.raises(partree.InputError, match=cause):
        partree.train(large_mixed(500), "class", checkpoint=tmp_path, **change)


@pytest.mark.parametrize(
    ("content", "cause"),
    [("{", "damaged"), ("[]", "damaged"), (json.dumps({"format_version": 99}), "Upgrade")],
)
def test_a_file_that_is_no_checkpoint_is_kept(tmp_path, content, cause):
    (tmp_path / "checkpoint.json").write_text(content)
    with pytest.raises(partree.InputError, match=cause):
        partree.train(large_mixed(500), "class", checkpoint=tmp_path)
    assert (tmp_path / "checkpoint.json").read_text() == content
