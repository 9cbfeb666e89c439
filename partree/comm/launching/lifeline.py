"""End a launched job when the process that launched it dies, even of SIGKILL.

This file is also the program of a small watcher process. The watcher reads a pipe whose only
writing end the launching process holds, so the read returns when that process is gone.

The watcher also ends a launcher that is stuck. After a job has aborted, Open MPI's and MPICH's
launchers wait on for a host that cannot be reached, though their ranks on this host have ended.
"""

import math
import select
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE_SECONDS = 10  # for a launcher to end its job, before it is killed
_CHECK_SECONDS = 1


@contextmanager
def tied_to_this_process(launcher: subprocess.Popen[str]) -> Iterator[None]:
    """End the launcher's job if this process dies in the block, or leaves it early."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(launcher.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of the terminal's signals
    ) as watcher:
        yield
        if launcher.poll() is not None:
            watcher.kill()


def _watch(launcher: psutil.Process) -> None:
    """Be the watcher: wait until standard input closes, and then end the launcher's job.

    Meanwhile, kill a launcher that still waits for another host after its ranks here have ended.
    """
    started: list[psutil.Process] = []  # by the launcher, on this host: ranks, and its ssh
    ranks: list[psutil.Process] = []
    last_seen = math.inf  # when a rank was last running here
    while not select.select([0], [], [], _CHECK_SECONDS)[0]:
        with suppress(psutil.Error):
            if any(map(_is_a_rank, ranks)):
                last_seen = time.monotonic()
                continue  # the search for children below is too costly to repeat beside ranks
            started = launcher.children(recursive=True)
            if ranks := list(filter(_is_a_rank, started)):
                last_seen = time.monotonic()
            elif time.monotonic() - last_seen > GRACE_SECONDS and _awaits_another_host(launcher):
                _kill([launcher, *started])
    # Kill this host's ranks here. Open MPI's launcher would let them run for another second,
    # which is enough to write a model. An ssh may have outlived its launcher, and hold our pipes.
    with suppress(psutil.NoSuchProcess):
        started += launcher.children(recursive=True)
    _kill(started)
    launcher.terminate()  # it ends the ranks on other hosts
    _kill(psutil.wait_procs([launcher], GRACE_SECONDS)[1])


def _is_a_rank(process: psutil.Process) -> bool:
    """Recognise a rank by the start of the command that `run_ranks` gives it."""
    with suppress(psutil.Error):
        return process.cmdline()[:2] == [sys.executable, "-P"]
    return False


def _awaits_another_host(launcher: psutil.Process) -> bool:
    # psutil 6 renamed this method.
    connections = getattr(launcher, "net_connections", None) or launcher.connections
    return any(each.raddr and each.raddr[0] != each.laddr[0] for each in connections("tcp"))


def _kill(processes: list[psutil.Process]) -> None:
    """Kill the processes in reverse order, so that children go before their parents."""
    for process in reversed(processes):
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
