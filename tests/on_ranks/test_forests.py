from pathlib import Path

import pytest

import partree
from tests.on_ranks.test_same_tree import own_rows
from tests.tables import large_mixed, large_summed

pytestmark = [pytest.mark.mpi, pytest.mark.filterwarnings("ignore::partree.PartreeWarning")]


@pytest.mark.parametrize("kind", ["classes", "entropy", "exposure"])
@pytest.mark.parametrize("trees", [1, 7])
def test_any_ranks_and_threads_grow_one_forest(world, kind, trees):
    table, options = (large_mixed(900), {}) if kind == "classes" else large_summed(kind, 900)
    alone = partree.train(table, "class", trees=trees, **options)
    options |= {"trees": trees, "threads": 1 + trees % 3}
    shared = partree.train(own_rows(table, world), "class", comm=world, **options)
    assert (shared.hash, str(shared)) == (alone.hash, str(alone))
    for key in alone.report["out_of_bag"].keys() & {"rows", "log_loss", "rmse"}:
        assert shared.report["out_of_bag"][key] == pytest.approx(alone.report["out_of_bag"][key])


def test_ranks_go_on_from_the_checkpoint_of_one_process(world, tmp_path):
    table = large_mixed(500)
    partree.train(table, "class", trees=2, checkpoint=tmp_path)
    folder = world.bcast(str(tmp_path))
    resumed = partree.train(own_rows(table, world), "class", comm=world, trees=6, checkpoint=folder)
    assert resumed.hash == partree.train(table, "class", trees=6).hash
    assert len(list(Path(folder).glob("tree-*"))) == 6
