import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import partree
from tests import oracle
from tests.budgets import every_checkpoint, on_disk_with_room_for
from tests.pruning import oracles
from tests.tables import ALGORITHMS, large_mixed, random_case, take

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def grown_and_then_pruned(table, **options):
    full = oracle.nodes_of(partree.train(table, "class", prune="none", **options))
    return oracles.public(full, table, range(len(table["class"])))[0]


@settings(max_examples=150)
@given(st.integers(0, 2**32), st.sampled_from([*ALGORITHMS, "rainforest"]), st.integers(1, 6))
def test_each_bound_gives_the_tree_of_growing_in_full(seed, algorithm, copies):
    """Copies of rows make more splits pay for their bits."""
    table, options = random_case(seed)
    table = take(table, np.arange(len(table["class"])).repeat(copies))
    expected, sizes = grown_and_then_pruned(table, **options), []
    for bound in "1sv":
        model = partree.train(table, "class", algorithm=algorithm, public_bound=bound, **options)
        assert oracle.nodes_of(model) == expected, bound
        sizes.append(model.report["tree"]["nodes_before_pruning"])
    assert sizes == sorted(sizes, reverse=True)


def test_each_bound_closes_more_than_the_one_before():
    table = {name: large_mixed(4000)[name].tolist() for name in ("narrow", "wide", "class")}
    ways = [{"prune": "none"}, *({"public_bound": bound} for bound in "1sv")]
    models = [partree.train(table, "class", **way) for way in ways]
    sizes = [model.report["tree"]["nodes_before_pruning"] for model in models]
    assert sizes[0] > sizes[1] > sizes[2] > sizes[3]
    assert oracle.nodes_of(models[3]) == grown_and_then_pruned(table)


def test_on_disk_and_from_a_checkpoint(tmp_path):
    table = {name: values.tolist() for name, values in large_mixed(2000).items()}
    with on_disk_with_room_for(150):
        _, saved = every_checkpoint(table, tmp_path, algorithm="sprint", prune="public")
    (tmp_path / "checkpoint.json").write_bytes(saved[4])
    model = partree.train(table, "class", prune="public", checkpoint=tmp_path)
    assert oracle.nodes_of(model) == grown_and_then_pruned(table)
