"""An interactive Slurm shell is no rank, and every task of srun is one."""

import os
import pty
import shlex
import subprocess
import sys

import pytest

from partree.comm.environment import launched_as
from partree.comm.launching.launcher import rank_environment
from tests.commands import DEADLINE, partree


def task(rank, size, step=0):
    values = {"SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": size, "SLURM_STEP_ID": step}
    return {name: str(value) for name, value in values.items()}


def hydra(rank, size):
    return {"PMI_RANK": str(rank), "PMI_SIZE": str(size), "MPI_LOCALRANKID": str(rank)}


SALLOC = task(0, 1, step=4294967290)
PTY = task(0, 1) | {"SLURM_PTY_PORT": "40000"}
PMI2 = {"PMI_RANK": "0", "PMI_SIZE": "1", "PMI_FD": "9", "PMI_JOBID": "7.0"}
PMIX = {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.7.0", "PMIX_SERVER_URI4": "stale"}
OURSELVES = {"SLURM_TASK_PID": str(os.getpid())}
CASES = {
    "salloc": (SALLOC, None),
    "salloc of 8 tasks": (task(0, 8, step=4294967290), None),
    "sbatch": ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, None),
    "srun --pty": (PTY, None),
    "srun --pty with pmi2": (PTY | PMI2, None),
    "srun --pty with pmix": (PTY | PMIX, None),
    "srun -n 1": (task(0, 1), (0, 1)),
    "srun -n 4": (task(0, 4), (0, 4)),
    "srun -n 1 from a shell": (PTY | task(0, 1, step=1) | OURSELVES, (0, 1)),
    "srun -n 4 from a shell": (PTY | task(0, 4, step=1) | OURSELVES, (0, 4)),
    "its last task": (PTY | task(3, 4, step=1), (3, 4)),
    "Hydra from a shell": (SALLOC | hydra(0, 2), (0, 2)),
    "Hydra -n 1 from a shell": (PTY | hydra(0, 1), (0, 1)),
    "Open MPI from a shell": (
        PTY | PMIX | {"OMPI_COMM_WORLD_RANK": "0", "OMPI_COMM_WORLD_SIZE": "2"},
        (0, 2),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_who_is_a_rank(monkeypatch, case):
    variables, expected = CASES[case]
    monkeypatch.setattr(os, "environ", variables)
    monkeypatch.setattr(os, "isatty", lambda _: False)
    assert launched_as() == expected


def test_new_ranks_do_not_inherit_the_shells_place_in_its_job(monkeypatch):
    monkeypatch.setattr(os, "environ", PTY | PMI2 | PMIX | {"PMIX_MCA_gds": "hash"})
    assert [name for name in rank_environment() if name.startswith("PMI")] == ["PMIX_MCA_gds"]


@pytest.mark.thorough
@pytest.mark.parametrize(("job_control", "expected"), [("-m", "None"), ("+m", "(0, 4)")])
def test_a_terminal_of_several_tasks(tmp_path, job_control, expected):
    """`srun -n 4 --pty bash` is a session, and `srun -n 4 --pty wrapper.sh` is four ranks."""
    ask = "from partree.comm.environment import launched_as; print(launched_as())"
    command = shlex.join([sys.executable, "-c", ask])
    ours, theirs = pty.openpty()
    subprocess.run(
        ["bash", "-c", f"set {job_control}; export SLURM_TASK_PID=$$; {command} > answer; true"],
        env=os.environ | PTY | task(0, 4),
        cwd=tmp_path,
        preexec_fn=lambda: os.login_tty(theirs),
        timeout=DEADLINE,
        check=True,
    )
    os.close(ours)
    os.close(theirs)
    assert (tmp_path / "answer").read_text() == f"{expected}\n"


@pytest.mark.thorough
@pytest.mark.parametrize("shell", [SALLOC, PTY | PMI2 | PMIX], ids=["salloc", "pty"])
def test_a_shell_launches_ranks_and_sweeps(tmp_path, shell):
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{x},{x // 20}\n" for x in range(40)))
    trained = partree("train", "rows.csv", "--target", "y", "-n", 2, env=shell, cwd=tmp_path)
    assert "on 2 ranks" in trained.stdout
    if shell is SALLOC:
        (tmp_path / "sweep.toml").write_text("ranks = 1\nrows = 500\nmax_depth = 2\nrepeats = 1")
        partree("experiment", "sweep.toml", "-o", "out", env=shell, cwd=tmp_path)
        assert (tmp_path / "out" / "report.html").exists()
