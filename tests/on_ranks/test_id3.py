import numpy as np
import pytest

import partree
from partree.api.preparing import prepare
from partree.api.progress import Progress
from partree.api.training import fit
from partree.comm.world import adopt
from partree.data.agrawal import Agrawal, Recipe
from partree.lab.costs.formulas import predict
from partree.lab.shape import find_shape
from partree.options import Options
from tests.sites import textbook
from tests.sites.test_bins import binned, hard_columns
from tests.tables import large_mixed, random_case, take

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


def own_rows(world, rows, seed):
    """An uneven share, which may be empty."""
    rng = np.random.default_rng(seed)
    owners = rng.choice(world.size, rows, p=rng.dirichlet([0.4] * world.size))
    return np.flatnonzero(owners == world.rank)


@pytest.mark.parametrize("seed", range(6))
def test_any_spread_of_rows_gives_the_pooled_tree(world, seed):
    table, options = random_case(seed) if seed else (large_mixed(3000), {})
    options |= {"algorithm": "id3", "criterion": ["entropy", "gain-ratio"][seed % 2]}
    own = take(table, own_rows(world, len(table["class"]), seed))
    model = partree.train(own, "class", comm=world, **options)
    assert model.hash == partree.train(table, "class", **options).hash


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(2))
def test_any_spread_of_rows_gives_the_edges_of_a_sorted_list(world, dtype, seed):
    columns = [np.sort(values) if seed else values for values in hard_columns(seed, dtype)]
    rows = len(columns[0])
    own = np.array_split(range(rows), world.size)[world.rank] if seed else own_rows(world, rows, 0)
    found = binned([values[own] for values in columns], 7, adopt(world))
    assert [list(each.edges) for each in found] == [textbook.edges(c.tolist(), 7) for c in columns]


@pytest.mark.parametrize(("rows", "depth"), [(200, None), (60_000, 2), (5000, 4)])
def test_a_level_is_one_exchange_and_the_formula_bounds_its_bytes(world, rows, depth):
    comm, options = adopt(world), Options(target="class", algorithm="id3", max_depth=depth)
    loaded = prepare(comm, Agrawal(Recipe(rows=rows, label_noise=0.05)), options, Progress())
    model, grown = fit(comm, loaded, Progress())
    shape = find_shape(loaded.shard, grown, loaded.options, comm)
    costs, metered = predict("id3", shape, world.size), model.report["communication"]
    for phase, traffic in metered["by_phase"].items():
        assert traffic["bytes"] <= sum(cost.bytes for cost in costs if cost.phase == phase), phase
    assert len(metered["by_level"]) == len(shape.levels) > 1
    for level in metered["by_level"]:
        calls = {phase: traffic["calls"] for phase, traffic in level["by_phase"].items()}
        assert calls == {"find": world.size, "apply": world.size}
        bounds = {cost.phase: cost.bytes for cost in costs if cost.level == level["level"]}
        for phase, bound in bounds.items():
            assert level["by_phase"][phase]["bytes"] <= bound + 1e-6, (phase, level["level"])
    if depth is None:  # small nodes travel sparse
        assert level["by_phase"]["find"]["bytes"] < bounds["find"] / 2
