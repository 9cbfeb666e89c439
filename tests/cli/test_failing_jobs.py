import os
import shutil
import sys
from pathlib import Path

import pytest

import partree as package
from tests.commands import PARTREE, partree, run, under_mpiexec

FAULTY_RANK = """
import os, pathlib, signal, sys
from partree.cli import main
from partree.comm.environment import launched_as
from partree.strategies.sprint import Sprint

pathlib.Path(f"{{os.getpid()}}.pid").touch()
if launched_as()[0] == 1:
    Sprint.apply_splits = lambda *_: {fault}
main()
"""


def is_running(pid):
    state = run(["ps", "-o", "stat=", "-p", pid], status=None).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.mark.parametrize(
    ("fault", "message"),
    [("1 / 0", "rank 1 failed"), ("os.kill(os.getpid(), signal.SIGKILL)", "")],
)
def test_a_failing_rank_ends_the_job_and_leaves_nothing(data, fault, message):
    Path("model.json").write_text("old")
    program = [sys.executable, "-c", FAULTY_RANK.format(fault=fault)]
    train = ["train", data, "--target", "class", "--algorithm", "sprint", "--report", "run.json"]
    ended = run(under_mpiexec(3, *program, *train), status=None, deadline=60)
    assert ended.returncode not in (0, 2)
    assert message in ended.stderr
    pids = [path.stem for path in Path().glob("*.pid")]
    assert [is_running(pid) for pid in pids] == [False] * 3
    assert [path.name for path in Path().iterdir() if path.suffix != ".pid"] == ["model.json"]
    assert Path("model.json").read_text() == "old"


@pytest.mark.thorough
def test_four_ranks_compile_a_cold_cache_once(data, tmp_path):
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    ended = partree("train", data, "--target", "class", "--algorithm", "c45", mpiexec=4, env=cold)
    assert ended.stderr.count("compiling") == 1
    assert package.load("model.json").hash == package.train(data, "class", algorithm="c45").hash


@pytest.mark.thorough
def test_a_damaged_cache_is_named_and_compiled_again(data, tmp_path):
    package.train(data, "class").save("model.json")
    own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    expected = partree("predict", "model.json", data, env=own).stdout
    for kernel in tmp_path.rglob("*.nbc"):
        sound = kernel.read_bytes()
        kernel.write_bytes(sound[:4096] + bytes(4096) + sound[8192:])
    ended = partree("predict", "model.json", data, env=own)
    assert (ended.stdout, ended.stderr.count("compiled afresh")) == (expected, 1)


@pytest.mark.thorough
def test_it_trains_where_no_cache_can_be_written(data, tmp_path):
    """Files stand where the cache folders would go, since permissions do not stop root."""
    install = tmp_path / "install" / "partree"
    source = Path(package.__file__).parent
    shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__"))
    (install / "kernels" / "__pycache__").touch()
    locked = {
        "PYTHONPATH": str(install.parent),
        "NUMBA_CACHE_DIR": "",
        "XDG_CACHE_HOME": os.devnull,
    }
    ended = partree("train", data, "--target", "class", "--algorithm", "id3", mpiexec=2, env=locked)
    assert ended.stderr.count("on every run") == 1
    assert package.load("model.json").nodes > 1


def test_one_mpis_launcher_with_anothers_library_is_refused(data, second_mpi):
    train = ["train", data, "--target", "class"]
    for command in (
        [second_mpi / "mpiexec", "-n", 2, *PARTREE, *train],
        under_mpiexec(2, second_mpi / "python", "-m", "partree", *train),
    ):
        ended = run(command, status=None, deadline=60)
        assert ended.returncode != 0
        assert ended.stderr.count("from different MPIs") == 1
        assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("flags", "cause"), [(["--config", "none.toml"], "none.toml"), (["--tagret", "x"], "--tagret")]
)
def test_bad_usage_on_one_rank_ends_all_with_one_message(data, flags, cause):
    train = [*PARTREE, "train", data, "--target", "class"]
    ended = run(under_mpiexec(1, *train, ":", "-n", 1, *train, *flags), status=2, deadline=60)
    assert ended.stderr.count(cause) == 1
