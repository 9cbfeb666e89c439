"""Make small tables meet what large ones do: many blocks, batches, partitions and checkpoints."""

import re
from contextlib import contextmanager
from unittest import mock

import pytest

import partree
from partree.api.checkpoints import Checkpoint
from partree.storage.store import Store


@contextmanager
def on_disk_with_room_for(items):
    """Every table goes to disk, and every step takes this many items at a time."""
    with (
        mock.patch("partree.data.loading.shards._memory_needed", return_value=2**63),
        mock.patch.object(Store, "room_for", return_value=items),
    ):
        yield


def in_memory_with_room_for(size):
    """The table stays in memory, and every step has this many bytes to work in."""
    return mock.patch.object(Store, "step_bytes", size)


def every_checkpoint(table, folder, **options):
    """The model, and on rank 0 each checkpoint that was on offer as it grew."""
    saved, offer = [], Checkpoint.offer

    def save_all(checkpoint, tree_so_far):
        if checkpoint._comm.rank == 0:
            checkpoint._next_save = 0.0
            offer(checkpoint, tree_so_far)
            saved.append((folder / "checkpoint.json").read_bytes())

    with mock.patch.object(Checkpoint, "offer", save_all):
        return partree.train(table, "class", checkpoint=folder, **options), saved


def advised_memory(data, target, **options):
    """The size that is named when the options' budget is refused."""
    with pytest.raises(partree.InputError, match="stays in memory") as refusal:
        partree.train(data, target, **options)
    return re.search(r"needs memory='(\S+)',", str(refusal.value))[1]
