"""Launch tests/on_ranks under the real launcher. This process must never start MPI itself."""

import re
import sys
from pathlib import Path

import pytest

from partree.kernels import jit
from tests.commands import run, under_mpiexec

ROOT = Path(__file__).parents[1]
PYTEST = ("-m", "pytest", "--only-mpi", "-q", "-s", "-p", "no:cacheprovider")
EVERY_FILE = [path.stem.removeprefix("test_") for path in ROOT.glob("tests/on_ranks/test_*.py")]
OF_THE_TREE = ["same_tree", "communicator"]
# Ranks that share cores are slow, so the larger jobs run what depends most on their number.
FILES_BY_RANKS = {
    1: ["large_data", "combinations"],
    2: sorted(set(EVERY_FILE) - {"combinations"}),
    3: sorted(EVERY_FILE),
    5: [*OF_THE_TREE, "costs", "id3", "input", "learners", "traffic"],
    8: [*OF_THE_TREE, "costs"],
}


def paths_of(names):
    return [f"tests/on_ranks/test_{name}.py" for name in names]


def passed_on_each_rank(output):
    return [int(count) for count in re.findall(r"(\d+) passed", output)]


@pytest.mark.parametrize("ranks", FILES_BY_RANKS)
def test_on_this_mpi(ranks):
    jit.load_all()
    command = under_mpiexec(ranks, sys.executable, *PYTEST, *paths_of(FILES_BY_RANKS[ranks]))
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks


def test_on_a_second_mpi(second_mpi):
    ranks = 3
    command = [second_mpi / "mpiexec", "-n", ranks, second_mpi / "python", *PYTEST]
    command += paths_of(OF_THE_TREE)
    ended = run(command, cwd=ROOT, deadline=600)
    assert len(passed_on_each_rank(ended.stdout)) == ranks
