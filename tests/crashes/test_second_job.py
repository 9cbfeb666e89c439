"""One job at a time uses a checkpoint's folder."""

from pathlib import Path
from unittest import mock

import pytest

import partree
from tests.crashes.stopping import paused_at_first_rename
from tests.tables import large_mixed

TABLE = large_mixed(300)


def train(**options):
    return partree.train(TABLE, "class", **{"checkpoint": "saved", "prune": "none"} | options)


@pytest.fixture(autouse=True)
def expected(_in_a_new_folder):
    return train(checkpoint="alone").hash


def test_the_second_is_refused_and_the_first_unharmed(expected):
    with (
        paused_at_first_rename(lambda: train().save("first.json")),
        pytest.raises(partree.InputError, match="another job is using the checkpoint in saved"),
    ):
        train()
    assert partree.load("first.json").hash == expected


def test_the_lock_dies_with_its_process(expected):
    with paused_at_first_rename(train) as first:
        first.kill()
    assert train().hash == expected
    assert [path.name for path in Path("saved").iterdir()] == ["checkpoint.json"]


@pytest.mark.parametrize("step", ["preparing.load_shard", "training.grow_tree"])
def test_a_call_that_raises_or_returns_lets_go(expected, step):
    with (
        mock.patch(f"partree.api.{step}", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt) as kept,  # with its frames, as a notebook keeps them
    ):
        train()
    assert train().hash == train().hash == expected
    assert kept.traceback
