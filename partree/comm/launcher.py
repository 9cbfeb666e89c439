"""Start ranks with the launcher that belongs to the installed MPI library."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from typing import Any

from partree.comm.environment import NO_MPI
from partree.errors import InputError

# Open MPI refuses more ranks than cores, and root, unless told; MPICH allows both and ignores
# these. The user's own settings come first.
_ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OPENBLAS_NUM_THREADS": "1",
}
_GRACE_SECONDS = 10


def find_launcher() -> list[str]:
    """The launcher's command, up to its -n."""
    if chosen := os.environ.get("PARTREE_LAUNCHER"):
        return split_command(chosen)
    # mpi4py loads this environment's own MPI first, so its launcher comes before the PATH's.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    found = shutil.which("mpiexec", path=folders) or shutil.which("mpirun", path=folders)
    if found is None:
        raise InputError(NO_MPI)
    return [found]


def split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot read the launcher {command!r}: {error}") from None


def rank_environment() -> dict[str, str]:
    return {**_ENVIRONMENT, **os.environ}


def run_ranks(
    ranks: int,
    python_arguments: Sequence[str],
    launcher: Sequence[str] | None = None,
    timeout: float | None = None,
    **streams: Any,
) -> subprocess.CompletedProcess[str]:
    """Run this Python on `ranks` ranks. However this call ends, no rank outlives it."""
    _refuse_inside_mpi()
    # -P: a folder named partree in the working directory must not be taken for the package.
    command = [*(launcher or find_launcher()), "-n", str(ranks), sys.executable, "-P"]
    command += python_arguments
    try:
        job = subprocess.Popen(
            command, env=rank_environment(), stdin=subprocess.DEVNULL, text=True, **streams
        )
    except OSError as error:
        raise InputError(f"cannot run the launcher {command[0]}: {error.strerror}") from None
    try:
        output, errors = job.communicate(timeout=timeout)
    except BaseException:
        job.terminate()  # launchers pass SIGTERM on to their ranks
        try:
            job.communicate(timeout=_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            job.kill()
        raise
    return subprocess.CompletedProcess(command, job.returncode, output, errors)


def _refuse_inside_mpi() -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized():
        raise InputError(
            "this process has started MPI, so it cannot launch ranks. Pass comm= in place of ranks="
        )
