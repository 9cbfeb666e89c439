"""Start ranks with the launcher that belongs to the installed MPI library."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, BinaryIO

from partree.comm.launching.lifeline import GRACE_SECONDS, tied_to_this_process
from partree.comm.launching.remedies import no_launcher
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
# Open MPI 4 and 5 bind a rank to one core, which its threads would have to share.
_UNBOUND = {
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
}
# What ties a process to its own job. New ranks must not inherit it from a Slurm session.
_OWN_JOB_VARIABLE = re.compile(r"PMI_(RANK|SIZE|FD|JOBID)|PMIX_(RANK|NAMESPACE|SERVER_URI\d*)")


def find_launcher() -> list[str]:
    """Return the launcher's command, up to its -n."""
    if chosen := os.environ.get("PARTREE_LAUNCHER"):
        return split_command(chosen)
    # mpi4py loads this environment's own MPI first, so its launcher comes before the PATH's.
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    found = shutil.which("mpiexec", path=folders) or shutil.which("mpirun", path=folders)
    if found is None:
        raise no_launcher()
    return [found]


def split_command(command: str) -> list[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise InputError(f"cannot read the launcher {command!r}: {error}") from None


def rank_environment(threads: int = 1) -> dict[str, str]:
    """Return the environment for a launcher whose ranks will each have so many threads."""
    own = {name: text for name, text in os.environ.items() if not _OWN_JOB_VARIABLE.fullmatch(name)}
    return _ENVIRONMENT | ({} if threads == 1 else _UNBOUND) | own


def run_ranks(
    ranks: int,
    python_arguments: Sequence[str],
    launcher: Sequence[str] | None = None,
    timeout: float | None = None,
    threads: int = 1,
    **popen: Any,
) -> subprocess.CompletedProcess[str]:
    """Run this Python on `ranks` ranks. However this call ends, no rank outlives it."""
    _refuse_inside_mpi()
    # -P: a folder named partree in the working directory must not be taken for the package.
    command = [*(launcher or find_launcher()), "-n", str(ranks), sys.executable, "-P"]
    command += python_arguments
    # Under nohup, keep the terminal's SIGHUP from the launcher, which may not ignore it.
    popen["start_new_session"] = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    try:
        job = subprocess.Popen(
            command, env=rank_environment(threads), stdin=subprocess.DEVNULL, text=True, **popen
        )
    except OSError as error:
        raise InputError(f"cannot run the launcher {command[0]}: {error.strerror}") from None
    with tied_to_this_process(job):
        try:
            output, errors = job.communicate(timeout=timeout)
        except BaseException:
            job.terminate()  # launchers pass SIGTERM on to their ranks
            try:
                job.communicate(timeout=GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                job.kill()
                job.wait()
            raise
    return subprocess.CompletedProcess(command, job.returncode, output, errors)


def run_ranks_aloud(ranks: int, python_arguments: Sequence[str], threads: int = 1) -> int:
    """Run ranks, copy what they print to `sys.stdout` and `sys.stderr`, and return their status.

    The launcher does not get those streams itself, since it ends the job if their reader goes.
    """
    with ThreadPoolExecutor(2) as copiers, ExitStack() as stack:
        pipes: dict[str, Any] = {}
        copies = []
        for name in ("stdout", "stderr"):
            reading, pipes[name] = os.pipe()
            stack.callback(os.close, pipes[name])
            copies.append(copiers.submit(_copy, reading, getattr(sys, name).buffer))
        status = run_ranks(ranks, python_arguments, threads=threads, **pipes).returncode
    for copy in copies:
        copy.result()
    return status


def _copy(pipe: int, target: BinaryIO) -> None:
    with os.fdopen(pipe, "rb", buffering=0) as source:
        while piece := source.read(2**16):
            target.write(piece)
            target.flush()


def _refuse_inside_mpi() -> None:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_initialized():
        raise InputError(
            "this process has started MPI, so it cannot launch ranks. Pass comm= in place of ranks="
        )
