"""Every algorithm with every pruning method, layout and budget that it accepts."""

from contextlib import nullcontext
from itertools import product
from typing import get_args
from unittest import mock

import numpy as np
import pytest

import partree
from partree.kernels import jit
from partree.options import AlgorithmName, Layout, Pruning
from partree.strategies import algorithm_named
from tests.budgets import on_disk_with_room_for
from tests.on_ranks.test_same_tree import own_rows
from tests.tables import BINARY, large_mixed

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


def learnable(rows, seed):
    """So that every pruning method leaves some splits."""
    table = large_mixed(rows, seed=seed)
    signal = (table["narrow"] > 0).astype(int) + (table["word"] < "w05") + (table["ages"] > 60)
    return table | {"class": np.where(np.arange(rows) % 9, signal, table["few"]).astype(int)}


TABLE, HELD_OUT = learnable(1500, 0), learnable(300, 1)


def calls_by_module():
    return {
        module: sum(sum(loader.cache_info()[:2]) for loader in loaders.values())
        for (module, with_sums), loaders in jit._loaders.items()
        if not with_sums
    }


def train(world, name, prune, **options):
    """With no `world`, on this rank alone."""
    if prune == "reduced-error":
        options["validation"] = own_rows(HELD_OUT, world) if world else HELD_OUT
    if prune == "cost-complexity":
        options["folds"] = 2
    rows, before = own_rows(TABLE, world) if world else TABLE, calls_by_module()
    with mock.patch.object(jit, "load", wraps=jit.load) as load:
        model = partree.train(
            rows, "class", comm=world, algorithm=name, prune=prune, max_depth=5, **options
        )
    used = {module for module, calls in calls_by_module().items() if calls > before.get(module, 0)}
    if world and world.size > 1:  # a lone process loads each kernel when it is first called
        assert used <= set(load.call_args.args[0]), (name, prune, options)
    return model


@pytest.mark.parametrize("prune", get_args(Pruning))
def test_a_family_grows_one_tree_and_the_rest_is_refused(world, prune):
    trees = {}
    for name, layout, on_disk in product(get_args(AlgorithmName), get_args(Layout), (False, True)):
        algorithm = algorithm_named(name)
        family, options = algorithm.family, {"layout": layout, "memory": "1G" if on_disk else None}
        if (
            prune not in family.prunings
            or layout not in algorithm.layouts
            or (on_disk and family.stays_in_memory)
            or (prune == "public" and not algorithm.counts_values)
        ):
            with pytest.raises(partree.InputError, match=name):
                train(world, name, prune, **options)
            continue
        if family not in trees:
            trees[family] = train(None, name, prune)
            assert trees[family].nodes > 5
        with on_disk_with_room_for(400) if on_disk else nullcontext():
            model = train(world, name, prune, **options)
        assert model.report["io"]["on_disk"] == on_disk
        assert model.hash == trees[family].hash, (name, options)


@pytest.mark.parametrize("options", [{"max_leaves": 7}, {"positive": 1}], ids=str)
def test_a_risk_tree_and_a_set_number_of_leaves_are_the_same_everywhere(world, options):
    table = TABLE | {"many": np.array([f"w{row * 7 % 90}" for row in range(1500)])}
    expected = partree.train(table, "class", **options)
    assert expected.leaves > 5
    for name, on_disk in product(BINARY, (False, True)):
        settings = options | {"algorithm": name, "memory": "1G" if on_disk else None}
        with on_disk_with_room_for(400) if on_disk else nullcontext():
            model = partree.train(own_rows(table, world), "class", comm=world, **settings)
        assert model.hash == expected.hash, settings
