"""The paper algorithms send the records that their papers name, and the report adds up."""

import numpy as np
import pytest

import partree
from tests import oracle
from tests.tables import ALGORITHMS, large_mixed, take

pytestmark = pytest.mark.mpi
ROWS = 24_000


def train(world, algorithm, columns, depth=2):
    table = large_mixed(ROWS, classes=2)
    share = take(table, np.array_split(np.arange(ROWS), world.size)[world.rank])
    share = {name: share[name] for name in (*columns, "class")}
    options = {"algorithm": algorithm, "max_depth": depth, "prune": "none"}
    return partree.train(share, "class", comm=world, **options)


def root_bytes(model, phase):
    return model.report["communication"]["by_level"][0]["by_phase"][phase]["bytes"]


def headers(world):
    return 8 * world.size * (world.size - 1)


def test_sliq_r_sends_every_update_to_every_rank(world):
    model = train(world, "sliq-r", ["narrow", "wide"])
    assert root_bytes(model, "apply") == 8 * ROWS * (world.size - 1) + headers(world)
    assert "lookup" not in model.report["communication"]["by_phase"]


def test_sliq_d_asks_and_updates_the_owners_of_rows(world):
    model = train(world, "sliq-d", ["narrow", "wide"])
    remote = ROWS * (world.size - 1) / world.size
    assert root_bytes(model, "lookup") == pytest.approx(2 * 8 * remote, rel=0.02)
    assert root_bytes(model, "apply") == pytest.approx(8 * remote, rel=0.02)


def test_sliq_d_asks_nothing_about_categorical_lists(world):
    assert "lookup" not in train(world, "sliq-d", ["word"]).report["communication"]["by_phase"]


def test_sprint_sends_the_smaller_childs_row_ids_to_every_rank(world):
    model = train(world, "sprint", ["narrow", "wide"])
    smaller = min(sum(child.counts.values()) for child in oracle.nodes_of(model).children)
    assert root_bytes(model, "apply") == 4 * smaller * (world.size - 1) + headers(world)


def test_scalparc_tells_owners_the_winning_list_and_asks_about_the_others(world):
    model = train(world, "scalparc", ["narrow", "wide"])
    remote = ROWS * (world.size - 1) / world.size
    assert root_bytes(model, "apply") == pytest.approx(8 * remote, rel=0.02)
    assert root_bytes(model, "lookup") == pytest.approx(8 * remote, rel=0.02)


def test_the_paper_algorithms_find_splits_with_the_same_calls(world):
    columns, finding = ["narrow", "wide", "gappy", "word"], []
    for algorithm in ("sprint", "scalparc", "sliq-r", "sliq-d"):
        traffic = train(world, algorithm, columns, depth=4).report["communication"]
        assert traffic["by_operation"]["scan"]["calls"] == 2 * 4 * world.size
        finding.append([traffic["by_phase"]["find"][key] for key in ("calls", "bytes")])
    assert finding == finding[:1] * 4


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_view_of_the_report_has_the_same_total(world, algorithm):
    report = train(world, algorithm, ["narrow", "gappy", "word"], depth=5).report
    traffic, ranks = report["communication"], report["per_rank"]
    outside_levels = [v for k, v in traffic["by_phase"].items() if k in ("setup", "subtrees")]
    totals = {
        sum(part["bytes"] for part in traffic["by_phase"].values()),
        sum(part["bytes"] for part in traffic["by_operation"].values()),
        sum(part["bytes"] for part in [*traffic["by_level"], *outside_levels]),
        sum(rank["bytes_sent"] for rank in ranks),
        sum(rank["bytes_received"] for rank in ranks),
        sum(sum(rank["bytes_sent_to"]) for rank in ranks),
    }
    assert totals == {traffic["bytes"]}
    assert (report["ranks"], report["rows"]) == (world.size, ROWS)
