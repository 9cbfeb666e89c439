"""From the sites' sums alone, the coordinator grows the tree of the pooled rows."""

import msgspec
import numpy as np
import pytest

import partree
from partree.api.checkpoints import Checkpoint
from partree.api.sites.coordinating import options_for_sites
from partree.comm.communicator import Communicator
from partree.errors import InputError
from partree.options import parse_options
from partree.sites import asking
from tests import oracle
from tests.sites.in_threads import HungUpError, QueueStar, train_at_sites
from tests.tables import SUMMED, large_mixed, large_summed, random_case, random_summed_case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def pooled_and_at_sites(table, target, sites=3, seed=0, **options):
    at_sites = train_at_sites(table, target, sites, seed, **options)
    assert at_sites.hash == partree.train(table, target, **options).hash, (seed, options)
    return at_sites


def exchanges_by_level(model):
    parties = model.report["ranks"]
    levels = model.report["communication"]["by_level"]
    return [level["by_phase"]["find"]["calls"] // (2 * parties) for level in levels]


def test_small_tables_give_the_oracles_tree():
    for seed in range(80):
        table, options = random_case(seed)
        model = train_at_sites(table, "class", 1 + seed % 3, seed, prune="none", **options)
        assert oracle.nodes_of(model) == oracle.grow(table, **options), seed
        assert max(exchanges_by_level(model), default=0) <= 11


@pytest.mark.parametrize("kind", SUMMED)
def test_so_do_weights_and_numbers(kind):
    for seed in range(12):
        table, options = random_summed_case(seed, kind)
        pooled_and_at_sites(table, "class", 2, seed, **{"prune": "none"} | options)


@pytest.mark.parametrize("kind", SUMMED)
def test_large_tables_with_sums(kind):
    table, options = large_summed(kind, 6000)
    pooled_and_at_sites(table, "class", **options | {"max_depth": 6})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"prune": "none", "criterion": "entropy"},
        {"prune": "mdl-full", "class_weight": "balanced"},
        {"prune": "pessimistic", "attribute_costs": {"wide": 3}},
        {"prune": "likelihood", "min_samples_leaf": 40},
        {"positive": "c01"},
        {"max_leaves": 11},
        {"cp": 0.002},
        {"ccp_alpha": 0.001},
        {"chi_square": 0.01, "min_impurity_decrease": 1e-4},
        {"max_depth": 0},
        {"algorithm": "id3"},
        {"algorithm": "id3", "criterion": "gain-ratio", "bins": 4, "prune": "pessimistic"},
    ],
    ids=str,
)
def test_each_way_to_stop_and_prune(options):
    pooled_and_at_sites(large_mixed(5000), "class", **{"max_depth": 7} | options)


@pytest.mark.parametrize("algorithm", ["auto", "id3"])
def test_a_level_too_wide_for_one_message_takes_several(monkeypatch, algorithm):
    monkeypatch.setattr(asking, "_WORDS_AT_ONCE", 5000)
    monkeypatch.setattr(asking, "_RANGES_AT_ONCE", 50)
    model = pooled_and_at_sites(large_mixed(3000), "class", algorithm=algorithm, max_depth=6)
    assert max(exchanges_by_level(model)) > (11 if algorithm == "auto" else 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"algorithm": "sprint"}, "auto or id3"),
        ({"prune": "public"}, "distinct values"),
        ({"prune": "reduced-error"}, "held-out rows"),
        ({"prune": "cost-complexity"}, "cp or ccp_alpha"),
    ],
)
def test_what_sums_cannot_give_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        options_for_sites(parse_options({"target": "class", **options}))


class LostAtLevel3(QueueStar):
    def _send(self, items):
        if self.meter.level == 3 and self.rank == 0:
            raise LookupError("lost")
        return super()._send(items)


@pytest.mark.parametrize("kind", ["auto", "id3", "exposure"])
def test_a_run_goes_on_from_its_last_level(tmp_path, kind):
    table, options = large_mixed(4000), {"algorithm": kind}
    if kind == "exposure":
        table, options = large_summed(kind, 4000)
    options |= {"max_depth": 5}

    def train(rows=table, **settings):
        own = options_for_sites(parse_options({"target": "class", **options}))
        own = msgspec.structs.replace(own, checkpoint=str(tmp_path))
        checkpoint = Checkpoint(own, Communicator())
        return train_at_sites(rows, "class", checkpoint=checkpoint, **options, **settings)

    with pytest.raises((LookupError, HungUpError)):
        train(star=LostAtLevel3)
    resumed = train(seed=1)
    assert resumed.hash == partree.train(table, "class", **options).hash
    levels = resumed.report["communication"]["by_level"]
    assert [level["calls"] > 0 for level in levels] == [False] * 3 + [True] * 2
    with pytest.raises(InputError, match="other rows"):
        train({name: np.asarray(values)[1:] for name, values in table.items()})
