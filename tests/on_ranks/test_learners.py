import numpy as np
import pytest
from mpi4py import MPI

import partree
from tests import tables
from tests.on_ranks.test_same_tree import own_rows

pytestmark = [
    pytest.mark.mpi,
    pytest.mark.filterwarnings("ignore::partree.PartreeWarning"),
    pytest.mark.skipif(MPI.COMM_WORLD.size > 5, reason="slow when ranks outnumber cores this far"),
]
WEIGHED = {"class_weight": "balanced", "attribute_costs": "wide=3,word=1.5"}
IN_ANY_ORDER = [
    {"algorithm": "c45"},
    {"algorithm": "c45", "bins": 4, "prune": "none"} | WEIGHED,
    {"algorithm": "c45", "rules": True},
    {"algorithm": "cart", "folds": 0, "cp": 0.002},
    {"algorithm": "cart", "prune": "mdl"} | WEIGHED,
    {"algorithm": "id3", "prune": "pessimistic", "chi_square": 0.1} | WEIGHED,
    {"algorithm": "sliq-d", "min_impurity_decrease": 0.002, "criterion": "entropy"} | WEIGHED,
    {"algorithm": "sprint", "ccp_alpha": 0.003, "rules": True},
    {"algorithm": "sprint", "public_bound": "1"},
    {"algorithm": "sliq-r", "public_bound": "s", "layout": "columns"},
    {"algorithm": "scalparc", "public_bound": "v", "memory": "60K"},
    {"algorithm": "rainforest", "prune": "public"},
    {"algorithm": "auto", "prune": "public"},
]
BY_FOLDS = [
    {"algorithm": "cart", "folds": 3, "cp": 0.005},
    {"algorithm": "c45", "folds": 2},
    {"algorithm": "id3", "folds": 2, "bins": 3},
    {"algorithm": "auto", "folds": 3, "seed": 7, "memory": "100K"},
]


def learnable(rows, seed=0):
    table = tables.large_mixed(rows, seed=seed)
    signal = table["narrow"] + table["wide"] + np.isnan(table["gappy"]) + (table["word"] < "w04")
    return table | {"class": np.where(signal > 1.2, "high", table["class"])}


def check(world, options, seed, own_options=None):
    table, options = learnable(2000), options | {"max_depth": 6}
    share = own_rows(table, world, seed)
    model = partree.train(share, "class", comm=world, **options | (own_options or {}))
    if world.rank == 0:
        alone = partree.train(table, "class", **options)
        assert model.nodes > 3
        assert model.hash == alone.hash
        assert model.report.get("complexity_table") == alone.report.get("complexity_table")


@pytest.mark.parametrize("options", IN_ANY_ORDER, ids=str)
def test_shuffled_rows_give_the_one_rank_model(world, options):
    check(world, options, seed=1)


@pytest.mark.parametrize("options", BY_FOLDS, ids=str)
def test_folds_do_not_depend_on_the_ranks(world, options):
    check(world, options, seed=None)


@pytest.mark.parametrize("prune", ["reduced-error", "cost-complexity"])
def test_each_rank_may_hold_its_own_validation_rows(world, prune):
    held_out = learnable(900, seed=1)
    options = {"algorithm": "c45", "prune": prune, "validation": held_out}
    check(world, options, 1, {"validation": own_rows(held_out, world, 2)})


@pytest.mark.parametrize("algorithm", ["c45", "cart"])
def test_every_byte_is_in_a_level_or_a_phase(world, algorithm):
    share = own_rows(tables.large_mixed(600), world)
    sent = partree.train(share, "class", comm=world, algorithm=algorithm, max_depth=4).report
    phases, levels = sent["communication"]["by_phase"], sent["communication"]["by_level"]
    parts = [phases["setup"], phases["prune"], *levels]
    assert sum(part["bytes"] for part in parts) == sent["communication"]["bytes"]
