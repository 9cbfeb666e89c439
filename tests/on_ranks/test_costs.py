import pytest

from partree.api.preparing import prepare
from partree.api.progress import Progress
from partree.api.training import fit
from partree.comm.world import adopt
from partree.data.agrawal import Agrawal, Recipe
from partree.data.given import Table
from partree.lab.costs.formulas import predict
from partree.lab.shape import find_shape
from partree.options import Options
from tests.tables import ALGORITHMS, large_mixed

pytestmark = pytest.mark.mpi


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize("kind", ["generated", "mixed"])
@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_the_formulas_predict_each_phase_and_level(world, algorithm, kind, layout):
    if world.size > 5:
        pytest.skip("slow when ranks outnumber cores this far")
    if kind == "generated":
        data = Agrawal(Recipe(rows=100_000, label_noise=0.05))
    else:
        data = Table(large_mixed(100_000 // world.size, seed=world.rank))
    comm, options = (
        adopt(world),
        Options(target="class", algorithm=algorithm, layout=layout, max_depth=7),
    )
    loaded = prepare(comm, data, options, Progress())
    model, grown = fit(comm, loaded, Progress())
    shape = find_shape(loaded.shard, grown, loaded.options, comm)
    if world.rank == 0:
        costs, metered = predict(algorithm, shape, world.size), model.report["communication"]
        slack = {"rel": 0.05, "abs": metered["bytes"] / 200}
        assert sum(cost.bytes for cost in costs) == pytest.approx(metered["bytes"], rel=0.03)
        for phase, traffic in metered["by_phase"].items():
            predicted = sum(cost.bytes for cost in costs if cost.phase == phase)
            assert predicted == pytest.approx(traffic["bytes"], **slack), phase
        for traffic in metered["by_level"]:
            predicted = sum(cost.bytes for cost in costs if cost.level == traffic["level"])
            assert predicted == pytest.approx(traffic["bytes"], **slack), traffic["level"]


def test_a_run_under_public_has_a_shape(world):
    comm, options = adopt(world), Options(target="class", prune="public", max_depth=2)
    loaded = prepare(comm, Agrawal(Recipe(rows=2000)), options, Progress())
    shape = find_shape(loaded.shard, fit(comm, loaded, Progress())[1], loaded.options, comm)
    assert [level.rows for level in shape.levels] == [2000, 2000]
