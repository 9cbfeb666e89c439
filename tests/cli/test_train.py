import json
import sys
from pathlib import Path

import pytest

from partree import load
from tests.commands import partree, run


@pytest.mark.thorough
def test_all_ways_to_launch_give_one_tree_and_speak_once(data):
    train = ("train", data, "--target", "class", "--report", "run.json")
    hashes = set()
    for flags, mpiexec, ranks in (((), None, 1), (("-n", 3), None, 3), ((), 2, 2)):
        ended = partree(*train, *flags, mpiexec=mpiexec)
        report = json.loads(Path("run.json").read_text())
        assert (report["ranks"], len(report["per_rank"]), report["rows"]) == (ranks, ranks, 3000)
        assert ended.stdout.count(report["tree"]["hash"]) == 1
        assert ended.stderr.count("level 0:") == 1
        hashes |= {report["tree"]["hash"], load("model.json").hash}
    assert len(hashes) == 1


def test_a_config_starts_from_its_folder_and_yields_to_flags(data):
    Path("jobs[1]").mkdir()
    Path("jobs[1]/rows.csv").symlink_to(data)
    Path("jobs[1]/run.toml").write_text(
        'data = "*.csv"\ntarget = "class"\noutput = "tree.json"\nmax-depth = 5\n'
        'algorithm = "sliq"\nprune = "none"\nignore = ["wide"]\nquiet = true'
    )
    assert partree("train", "--config", "jobs[1]/run.toml", "--max-depth", 2).stderr == ""
    model = load("jobs[1]/tree.json")
    assert (model.depth, model.options["algorithm"]) == (2, "sliq-r")
    assert "wide" not in model.columns


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target", "clas"], "Did you mean 'class'"),
        (["--target", "clas", "-n", 2], "Did you mean 'class'"),
        ([], "--target"),
        (["--target", "class", "--max-depth", -1], "max_depth"),
        (["--target", "class", "--algorithm", "sprnt"], "sprnt"),
        (["--target", "class", "-o", "nowhere/model.json"], "cannot write nowhere/model.json"),
        (["--target", "class", "--report", "model.json"], "both be written"),
        (["--config", "typo.toml"], "Did you mean 'max_depth'"),
        (["--config", "run.toml", "-o", "run.toml"], "also an input"),
    ],
)
def test_bad_usage_exits_2_with_one_message_and_keeps_the_old_model(data, flags, cause):
    Path("model.json").write_text("old")
    Path("typo.toml").write_text('target = "class"\nmax_dpth = 3')
    Path("run.toml").write_text('target = "class"')
    ended = partree("train", data, *flags, status=2)
    assert ended.stderr.count(cause) == 1
    assert "Traceback" not in ended.stderr
    assert Path("model.json").read_text() == "old"


def test_the_data_is_never_overwritten(data):
    assert (
        "also an input" in partree("train", data, "--target", "class", "-o", data, status=2).stderr
    )


def test_one_process_trains_and_predicts_with_no_mpi_library(data):
    no_library = {"MPI4PY_LIBMPI": "/no/such/libmpi.so"}
    run([sys.executable, "-c", "from mpi4py import MPI"], status=1, env=no_library)
    partree("train", data, "--target", "class", env=no_library)
    assert len(partree("predict", "model.json", data, env=no_library).stdout.splitlines()) == 3001
    refused = partree("train", data, "--target", "class", "-n", 2, status=2, env=no_library)
    assert "no MPI library was found" in refused.stderr


def test_help_imports_nothing_heavy():
    imports = run([sys.executable, "-X", "importtime", "-m", "partree", "train", "--help"]).stderr
    loaded = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "pyarrow", "duckdb", "mpi4py"}
