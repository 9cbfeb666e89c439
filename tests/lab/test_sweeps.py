import csv
import json
import subprocess
import sys
from pathlib import Path

import pytest

import partree as package
from tests.commands import PARTREE, partree, run

ROOT = Path(__file__).parents[2]


def lines_of(folder):
    return [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]


@pytest.mark.thorough
def test_a_killed_sweep_resumes_without_repeating_or_losing_a_run(tmp_path):
    config, out = tmp_path / "sweep.toml", tmp_path / "out"
    config.write_text("ranks = [1, 2]\nrows = 5000\nmax_depth = 3\nrepeats = 2")
    command = [*PARTREE, "experiment", config, "-o", out]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sweep:
        next(line for line in sweep.stderr if line.startswith("[2/4"))
        sweep.kill()
    before = lines_of(out)
    with (out / "results.jsonl").open("a") as results:
        results.write('{"format_version": 1, "sta')
    left = partree("experiment", config, "-o", out, "--dry-run").stdout.splitlines()
    assert len(left) == 4 - len(before) > 0

    script = ROOT / "launch" / "workstation.sh"
    run([script, config, out], env={"VENV": sys.prefix})
    after = lines_of(out)
    assert after[: len(before)] == before
    assert [(run["ranks"], run["repeat"]) for run in after] == [(1, 0), (2, 0), (1, 1), (2, 1)]
    assert after[1]["mpi"] != "none"
    assert after[1]["hosts"][0]["ranks"] == 2
    assert sorted(path.name for path in out.iterdir()) == [
        "figures",
        "report.html",
        "results.jsonl",
        "tables",
    ]


@pytest.mark.thorough
def test_runs_on_files_that_fail_stay_as_records_until_retried(tmp_path):
    config, out = tmp_path / "sweep.toml", tmp_path / "out"
    table = {"x": list(range(60)), "y": [row // 7 % 2 for row in range(60)]}
    rows = [f"{x},{y}\n" for x, y in zip(*table.values(), strict=True)]
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(rows[:50]))
    config.write_text('data = "t.csv"\ntarget = "y"\nrows = [40, 60]\nprune = "none"\nrepeats = 1')
    for _ in range(2):
        assert "1 of the runs" in partree("experiment", config, "-o", out, status=1).stderr
    first, second = lines_of(out)
    start = {name: values[:40] for name, values in table.items()}
    assert first["tree"]["hash"] == package.train(start, "y", prune="none").hash
    assert second["status"] == "failed"
    assert "the data has 50" in (out / "report.html").read_text()

    config.write_text(config.read_text() + '\ntitle = "Second try"')
    partree("experiment", config, "-o", out, "--retry-failed", status=1)
    assert [run["status"] for run in lines_of(out)] == ["ok", "failed", "failed"]
    assert "Second try" in (out / "report.html").read_text()


def test_a_run_past_its_time_limit_is_stopped(tmp_path):
    (tmp_path / "sweep.toml").write_text("rows = 3_000_000\ntimeout = 0.3\nrepeats = 1")
    partree("experiment", tmp_path / "sweep.toml", "-o", tmp_path, status=1)
    assert [run["status"] for run in lines_of(tmp_path)] == ["timeout"]


def test_a_misspelt_key_is_refused_before_anything_runs(tmp_path):
    (tmp_path / "sweep.toml").write_text("rows = 10\nrepeets = 1")
    ended = partree("experiment", tmp_path / "sweep.toml", "-o", tmp_path / "out", status=2)
    assert "'repeets'" in ended.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.thorough
def test_runs_on_disk_are_compared_by_what_they_read_and_write(tmp_path):
    config, out = tmp_path / "sweep.toml", tmp_path / "out"
    lines = ['algorithm = ["sprint", "boat"]', 'memory = ["1M", "1G"]', "ranks = 2", "rows = 20000"]
    config.write_text("\n".join([*lines, "max_depth = 3", "repeats = 1"]))
    partree("experiment", config, "-o", out)
    assert [run["shape"] is not None for run in lines_of(out)] == [False, True, False, False]
    table = csv.DictReader((out / "tables" / "disk.csv").read_text().splitlines())
    assert {row["algorithm"]: int(row["bytes_read"]) for row in table} == {
        run["algorithm"]: run["io"]["bytes_read"] for run in lines_of(out) if run["io"]["on_disk"]
    }


@pytest.mark.thorough
def test_a_sweep_of_a_weighted_regression(tmp_path):
    table = {"x": list(range(60)), "w": [1, 2, 4] * 20, "y": [row // 7 / 2 for row in range(60)]}
    rows = [f"{x},{w},{y}\n" for x, w, y in zip(*table.values(), strict=True)]
    (tmp_path / "t.csv").write_text("x,w,y\n" + "".join(rows))
    lines = ['data = "t.csv"', 'target = "y"', 'task = "regression"', 'weight = "w"']
    (tmp_path / "sweep.toml").write_text("\n".join([*lines, "ranks = [1, 2]", "repeats = 1"]))
    partree("experiment", tmp_path / "sweep.toml", "-o", tmp_path / "out")
    expected = package.train(table, "y", task="regression", weight="w").hash
    assert [run["tree"]["hash"] for run in lines_of(tmp_path / "out")] == [expected] * 2
    assert "task = regression" in (tmp_path / "out" / "report.html").read_text()


def test_a_sweep_of_forests(tmp_path):
    config, out = tmp_path / "sweep.toml", tmp_path / "out"
    config.write_text("ranks = [1, 2]\nrows = 2000\ntrees = 3\nrepeats = 1\nwarm_up = false")
    partree("experiment", config, "-o", out)
    alone, shared = lines_of(out)
    assert alone["tree"]["hash"] == shared["tree"]["hash"]
    assert alone["options"]["trees"] == 3
    assert shared["communication"]["by_phase"]["trees"]["bytes"] > 0
    assert (out / "report.html").exists()
