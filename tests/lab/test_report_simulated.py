"""Simulated times in the report, and their errors."""

from xml.etree import ElementTree

import pytest

from partree import PartreeWarning
from partree.lab.records import read_records
from partree.lab.report import simulated
from partree.lab.report.drawing import render
from partree.lab.report.study import as_points, groups_along
from partree.lab.simulation.results import read_simulations
from tests.lab.made_up_sweeps import findings, report, run_of, simulate, table


def column(folder, name, key):
    return [float(row[key]) for row in table(folder, name)]


def test_times_are_medians_of_the_current_runs(tmp_path):
    replaced = run_of("sprint", 1, trace="replaced.json.gz")
    repeats = [run_of("sprint", 1, repeat=repeat) for repeat in range(4)]
    simulate(tmp_path, "net", zip([replaced, *repeats[:3]], [1000, 4, 8, 40], strict=True))
    page = report(tmp_path, [replaced, *repeats])
    (row,) = table(tmp_path, "simulated-time")
    parts = ("seconds", "computing_seconds", "waiting_and_transfer_seconds")
    assert [float(row[f"simulated_{part}"]) for part in parts] == [8, 2, 6]
    assert all("simulated" in key for key in row if "seconds" in key)
    assert findings(page)["Not simulated"] == "net has no simulated time for 1 of 4 traced runs."


def test_a_wholly_stale_simulation_leaves_only_a_note(tmp_path):
    simulate(tmp_path, "net", [(run_of("auto", 1), 1)])
    assert "Not simulated" in findings(report(tmp_path, [run_of("sprint", 1)]))
    assert not list(tmp_path.glob("*/simulat*.*"))


@pytest.mark.parametrize(
    ("size", "name", "expected"),
    [("rows", "speed-up", [2, 4, 8]), ("rows_per_rank", "scale-up", [1, 2, 4])],
)
def test_scaling_uses_simulated_times_alone_on_all_ranks(tmp_path, size, name, expected):
    runs = [run_of("sprint", ranks, 77, size={size: 100}) for ranks in (2, 8, 32)]
    simulate(tmp_path, "net", zip(runs, [12, 6, 3], strict=True))
    report(tmp_path, runs)
    assert column(tmp_path, f"simulated-{name}", f"simulated_{name.replace('-', '_')}") == expected
    assert len(list(tmp_path.glob("tables/simulated-*-up.csv"))) == 1


def test_it_says_in_seconds_where_sliq_d_wins(tmp_path):
    runs = [run_of(name, ranks) for name in ("sliq-r", "sliq-d") for ranks in (1, 2, 8, 32)]
    simulate(tmp_path, "fast", zip(runs, [9, 5, 2, 1, 8, 6, 3, 2], strict=True))
    simulate(tmp_path, "slow", zip(runs, [9, 5, 6, 7, 8, 6, 5, 4], strict=True))
    found = findings(report(tmp_path, runs))["Simulated SLIQ/R against SLIQ/D"]
    assert "fast, SLIQ/D never beats SLIQ/R up to 32 ranks: it takes 2 s against 1 s" in found
    assert "slow, SLIQ/D beats SLIQ/R on 8 and 32 ranks: it takes 4 s against 7 s on 32" in found


def test_errors_need_the_same_processor_and_hosts(tmp_path):
    runs = [run_of("sprint", ranks, 10) for ranks in (1, 2, 4)]
    timed = list(zip(runs, [11, 8, 1], strict=True))
    simulate(tmp_path, "alike", timed)
    simulate(tmp_path, "spread", timed, hosts=2)
    simulate(tmp_path, "slower", timed, is_same_processor=False)
    found = findings(report(tmp_path, runs))["Simulation's error"]
    assert "alike differ from measured ones by -20% to +10% on up to 2 ranks" in found
    assert "only if the platform describes the hosts" in found
    assert column(tmp_path, "simulation-error", "error_percent") == pytest.approx([10, -20, -90])
    marks = [row["more_ranks_than_cores"] for row in table(tmp_path, "simulation-error")]
    assert marks == ["False", "False", "True"]


def test_a_platforms_name_stays_text_and_figures_say_simulated(tmp_path):
    name, runs = "=f(<b>$x^$\x01)", [run_of("sprint", ranks) for ranks in (1, 32)]
    simulate(tmp_path, name, [(run, 0) for run in runs])
    with pytest.warns(PartreeWarning):
        assert "<b>$" not in report(tmp_path, runs)
    assert table(tmp_path, "simulated-time")[0]["platform"] == f"'{name}"
    groups = groups_along(as_points(read_records(tmp_path)), "ranks")
    times, *_ = simulated.exhibits(groups, read_simulations(tmp_path))
    texts = set(ElementTree.fromstring(render(times, [])["svg"]).itertext())
    assert texts >= {
        "Simulated time",
        "Simulated on =f(<b>$x^$ )",
        "Simulated fit time (s), log scale",
        "sprint, simulated",
    }
