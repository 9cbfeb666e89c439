"""Run the real command line, alone or under the launcher, with a deadline."""

import subprocess
import sys

from partree.comm.launching.launcher import find_launcher, rank_environment

DEADLINE = 180
PARTREE = (sys.executable, "-m", "partree")


def under_mpiexec(ranks, *command):
    return [*find_launcher(), "-n", str(ranks), *map(str, command)]


def run(command, status=0, env=None, deadline=DEADLINE, **popen):
    """`status` is the expected exit status, or None for any."""
    job = subprocess.Popen(
        list(map(str, command)),
        env=rank_environment() | (env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **popen,
    )
    try:
        output, errors = job.communicate(timeout=deadline)
    finally:
        job.terminate()  # a launcher passes this on to its ranks
    assert status in (None, job.returncode), f"status {job.returncode}\n{output}\n{errors}"
    return subprocess.CompletedProcess(command, job.returncode, output, errors)


def partree(*arguments, mpiexec=None, **settings):
    command = [*PARTREE, *arguments]
    return run(under_mpiexec(mpiexec, *command) if mpiexec else command, **settings)
