"""Launch tests/on_ranks under the real launcher. This process must never start MPI itself."""

import re
import sys
from pathlib import Path

import pytest

from partree.kernels import jit
from tests.commands import run, under_mpiexec

ROOT = Path(__file__).parents[1]
PYTEST = ("-m", "pytest", "--only-mpi", "-q", "-s", "-p", "no:cacheprovider")
RANKS = [2, 3, 5, 8]
LARGE_DATA = "tests/on_ranks/test_large_data.py"


def passed_on_each_rank(output):
    return [int(count) for count in re.findall(r"(\d+) passed", output)]


@pytest.mark.parametrize("ranks", RANKS)
def test_on_this_mpi(ranks):
    jit.load_all()
    command = under_mpiexec(ranks, sys.executable, *PYTEST, "tests/on_ranks")
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks


def test_large_data_on_one_rank():
    ended = run(under_mpiexec(1, sys.executable, *PYTEST, LARGE_DATA), cwd=ROOT, deadline=600)
    assert passed_on_each_rank(ended.stdout)


def test_on_a_second_mpi(second_mpi):
    ranks = 3
    command = [second_mpi / "mpiexec", "-n", ranks, second_mpi / "python", *PYTEST]
    command += [f"tests/on_ranks/test_{name}.py" for name in ("same_tree", "communicator")]
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks
