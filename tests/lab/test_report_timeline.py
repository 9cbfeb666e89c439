"""The exhibits from traces: the timeline, and computing against waiting and transfer."""

import numpy as np
import pytest

from partree import PartreeWarning
from partree.lab.records import read_records
from partree.lab.report.drawing import render
from partree.lab.report.study import as_points, groups_along
from partree.lab.report.timeline import INSTANTS, MOST_ROWS, timeline
from partree.lab.traces import store_trace
from tests.lab.made_up_sweeps import report, run_of, table, trace_of


def traced(folder, algorithm, ranks, rounds=1, **keys):
    name = store_trace(folder, algorithm, trace_of(ranks, rounds))
    return run_of(algorithm, ranks, trace=name, **keys)


def timeline_of(folder):
    return timeline(folder, groups_along(as_points(read_records(folder)), "ranks"))


def test_it_prefers_ranks_with_cores_of_their_own(tmp_path):
    runs = [traced(tmp_path, "sprint", ranks) for ranks in (1, 2, 4)]
    runs += [traced(tmp_path, "auto", ranks) for ranks in (1, 4, 8)]
    page = report(tmp_path, runs)
    assert [panel.title for panel in timeline_of(tmp_path).panels] == [
        "sprint, 2 ranks; rows = 1,000",
        "auto, 8 ranks taking turns on fewer cores; rows = 1,000",
    ]
    assert f'href="traces/{runs[1]["trace"]}"' in page


def test_a_call_is_waiting_and_then_transfer(tmp_path):
    report(tmp_path, [traced(tmp_path, "sprint", 2)])
    (panel,) = timeline_of(tmp_path).panels
    assert panel.states == ["find", "waiting for slower ranks", "transfer"]
    assert panel.seconds == 0.001
    assert panel.cells.tolist() == [[0] * 500 + [1] * 300 + [2] * 200] * 2
    seconds = [float(row["mean_seconds"]) for row in table(tmp_path, "timeline")]
    assert seconds == pytest.approx([500e-6, 300e-6, 200e-6])


def test_a_large_trace_makes_a_small_figure_with_the_same_shares(tmp_path):
    report(tmp_path, [traced(tmp_path, "sprint", 200, rounds=251)])
    exhibit = timeline_of(tmp_path)
    cells = exhibit.panels[0].cells
    assert cells.shape == (MOST_ROWS, INSTANTS)
    assert np.bincount(cells.ravel()) / cells.size == pytest.approx([0.5, 0.3, 0.2], abs=0.01)
    assert max(map(len, render(exhibit, []).values())) < 300_000


def test_a_deleted_or_damaged_trace_is_left_out(tmp_path):
    runs = [traced(tmp_path, name, 2) for name in ("sprint", "auto")]
    paths = [tmp_path / "traces" / run["trace"] for run in runs]
    paths[0].unlink()
    report(tmp_path, runs)
    assert {row["algorithm"] for row in table(tmp_path, "timeline")} == {"auto"}
    paths[1].write_bytes(b"damaged")
    with pytest.warns(PartreeWarning, match="timeline leaves out"):
        assert 'id="timeline"' not in report(tmp_path, runs)
    assert not list(tmp_path.glob("*/timeline.*"))


def test_activity_is_the_mean_over_ranks(tmp_path):
    ranks = [
        {"computing": 3, "waiting": 0, "transfer": 1},
        {"computing": 1, "waiting": 2, "transfer": 2},
    ]
    report(tmp_path, [run_of("sprint", 1), run_of("sprint", 2, activity=ranks)])
    (row,) = table(tmp_path, "activity")
    assert [float(row[f"{part}_seconds"]) for part in ranks[0]] == [2, 1, 1.5]
