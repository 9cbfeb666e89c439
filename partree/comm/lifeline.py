"""End a launched job when the process that launched it dies, even of SIGKILL.

This file is also the program of a small watcher process. The watcher reads a pipe whose only
writing end the launching process holds, so the read returns when that process is gone.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

GRACE_SECONDS = 10  # for a launcher to end its job, before it is killed


@contextmanager
def tied_to_this_process(launcher: subprocess.Popen[str]) -> Iterator[None]:
    """The launcher's job ends if this process dies in the block, or leaves it early."""
    with subprocess.Popen(
        [sys.executable, "-P", __file__, str(launcher.pid)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,  # out of reach of the terminal's signals
    ) as watcher:
        try:
            yield
        finally:
            if launcher.poll() is not None:
                watcher.kill()


def _watch(launcher: psutil.Process) -> None:
    os.read(0, 1)
    # Kill this host's ranks here. Open MPI's launcher would let them run for another second,
    # which is enough to write a model.
    for process in reversed(launcher.children(recursive=True)):
        with suppress(psutil.Error):
            process.kill()
    launcher.terminate()  # it ends the ranks on other hosts
    for survivor in psutil.wait_procs([launcher], GRACE_SECONDS)[1]:
        survivor.kill()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
