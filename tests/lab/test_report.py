"""The stored results are a real sweep's output, on 2 cores. The tests set their own times."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from partree import InputError
from partree.lab.records import read_records
from partree.lab.report.study import as_points, groups_along
from partree.lab.report.timing import scaling
from tests.commands import partree
from tests.lab.made_up_sweeps import findings, table

STORED = Path(__file__).parents[1] / "released" / "v1" / "results.jsonl"


def write_results(folder, edit):
    runs = [json.loads(line) for line in STORED.read_text().splitlines()]
    for run in runs:
        edit(run)
    (folder / "results.jsonl").write_text("".join(json.dumps(run) + "\n" for run in runs))
    return runs


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    def edit(run):
        slowness = 3 if run["algorithm"] == "sliq-d" else 1
        run["seconds"]["fit"] = {1: 8, 2: 5, 4: 1}[run["ranks"]] * slowness
        run["sweep"]["title"] = "<script>alert(1)</script>"

    folder = tmp_path_factory.mktemp("report")
    runs = write_results(folder, edit)
    partree("report", folder, "--baseline", "sliq-r", "--latency", 1e-3, "--bandwidth", 1e9)
    return folder, runs


def test_the_page_stands_alone_and_every_figure_has_its_files(built):
    folder, _ = built
    page = (folder / "report.html").read_text()
    assert "<script" not in page
    names = set(re.findall(r'<section id="(.*?)"', page))
    assert len(names) == 15
    assert all(source.startswith("data:") for source in re.findall(r'src="(.*?)"', page))
    files = {path.relative_to(folder).as_posix() for path in folder.glob("*/*")}
    assert set(re.findall(r'href="([^#].*?)"', page)) == {"results.jsonl", *files}
    for pattern in ("figures/*.svg", "figures/*.png", "tables/*.csv"):
        assert {path.stem for path in folder.glob(pattern)} == names


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        ("time", ["Time", "The slowest rank's time", "Ranks, log scale", "(s), log scale"]),
        ("time-by-phase", ["Imbalance is the busiest rank's", "imbalance 1."]),
        ("r-vs-d", ["SLIQ/R against SLIQ/D", "modelled crossover", "sliq-d, formula"]),
    ],
)
def test_a_saved_figure_explains_itself(built, name, phrases):
    figure = ElementTree.parse(built[0] / "figures" / f"{name}.svg").getroot()
    text = " ".join(" ".join(figure.itertext()).split())
    assert [phrase for phrase in phrases if phrase not in text] == []


def test_speed_up_leaves_out_runs_with_more_ranks_than_cores(built):
    def ratios(name):
        rows = table(built[0], name)
        own = [row for row in rows if row["algorithm"] == "sliq-d" and "20,000" in row["case"]]
        return {int(row["at"]): float(row["ratio"]) for row in own}

    assert ratios("speed-up") == {1: 1, 2: 1.6}
    assert ratios("efficiency") == {1: 1, 2: 0.8}
    assert ratios("baseline") == pytest.approx({1: 8 / 24, 2: 8 / 15})
    marks = {(row["ranks"], row["more_ranks_than_cores"]) for row in table(built[0], "time")}
    assert marks == {("1", "False"), ("2", "False"), ("4", "True")}


def test_r_vs_d_says_which_sends_less(built):
    folder, runs = built
    sent = {
        run["algorithm"]: run["communication"]["bytes"]
        for run in runs
        if (run["ranks"], run["rows"]) == (4, 20_000)
    }
    saving = 1 - sent["sliq-r"] / sent["sliq-d"]
    page = (folder / "report.html").read_text()
    assert f"On 4 ranks SLIQ/R sends {saving:.0%} less" in page
    assert re.search(r"Modelled by the formulas, SLIQ/D first sends less on 1[0-4] ranks", page)


def test_the_projection_uses_the_given_link(built):
    rows = table(built[0], "projection")
    first, last = rows[0], rows[10]
    assert (first["ranks"], last["ranks"]) == ("1", "1024")
    compute = [float(row["modelled_compute_seconds"]) for row in (first, last)]
    assert compute[0] == pytest.approx(1024 * compute[1])
    per_rank = float(last["predicted_bytes"]) / 1024
    assert float(last["modelled_transfer_seconds"]) == pytest.approx(per_rank / 1e9)


def test_the_projections_error_is_for_runs_within_the_cores(built):
    def key(row):
        return row["case"], row["algorithm"], row["ranks"]

    modelled = {key(row): float(row["modelled_seconds"]) for row in table(built[0], "projection")}
    measured = {key(row): float(row["seconds"]) for row in table(built[0], "time")}
    errors = {key(row): float(row["error_percent"]) for row in table(built[0], "projection-error")}
    within_cores = [each for each in measured if each[2] != "4"]
    assert errors == pytest.approx({k: 100 * (modelled[k] / measured[k] - 1) for k in within_cores})
    assert (
        "on up to 2 ranks" in findings((built[0] / "report.html").read_text())["Projection's error"]
    )


def test_a_line_without_its_first_run_has_no_speed_up(tmp_path):
    write_results(tmp_path, lambda run: None)
    stored = read_records(tmp_path)
    runs = [run for run in stored if (run.algorithm, run.ranks) != ("sliq-d", 1)]
    speed_up, versus, *_ = scaling(groups_along(as_points(runs), "ranks"), "sprint")
    assert {row["algorithm"] for row in speed_up.table} == {"sliq-r"}
    assert "sprint has no run" in versus.findings[0]


@pytest.mark.thorough
def test_different_trees_in_one_series_are_an_error(tmp_path):
    write_results(tmp_path, lambda run: run["tree"].update(hash=str(run["ranks"] == 4)))
    assert "the trees differ" in partree("report", tmp_path, status=1).stderr
    assert "the trees differ" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("edit", "cause"),
    [(lambda run: run.update(format_version=2), "Upgrade"), (lambda run: run.pop("tree"), "tree")],
)
def test_foreign_lines_are_refused_by_number(tmp_path, edit, cause):
    write_results(tmp_path, edit)
    with pytest.raises(InputError, match=f"line 1.*{cause}"):
        read_records(tmp_path)
