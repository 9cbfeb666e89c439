"""Report the failure of a site or a coordinator under its own name.

When a rank dies, a launcher gives only a process id, and kills the rest at once.
"""

import math
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_PASSED_ON = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def supervise(name: str) -> None:
    """Fork, and return in the child. The parent stays to report how it ends, and never returns.

    Call this before MPI starts.
    """
    watched, held = os.pipe()
    child = os.fork()
    if child == 0:
        os.close(held)
        threading.Thread(target=_stop_with_parent, args=(watched,), daemon=True).start()
        return
    stopping: list[int] = []

    def pass_on(number: int, _: object) -> None:
        stopping.append(number)
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in _PASSED_ON:
        signal.signal(number, pass_on)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGALRM:
        sys.stderr.write(
            f"partree: error: {name} gave up waiting for all the sites to start. If they all did, "
            "check the network: MPI needs every pair of hosts to reach each other, on any port, "
            "even though sites send their counts only to the coordinator\n"
        )
    elif status < 0 and not stopping:
        sys.stderr.write(f"partree: error: {name} died of {signal.Signals(-status).name}\n")
    sys.stderr.flush()
    if status < 0:  # launchers end a job when a rank dies of a signal, but not always on a status
        os.kill(os.getpid(), signal.SIGKILL)
    os._exit(status)


def _stop_with_parent(watched: int) -> None:
    """Stop the child when its parent dies. They look alike, so a user may kill either."""
    os.read(watched, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def withhold(name: str, complaint: str) -> str:
    """Print a site's error at the site, and return a message without details for the others."""
    sys.stderr.write(f"partree: error at {name}: {complaint}\n")
    sys.stderr.flush()
    return f"{name} cannot go on. It keeps the reason, which may quote a cell or a source's name"


@contextmanager
def start_up_deadline(seconds: float) -> Iterator[None]:
    """Kill this process with SIGALRM if the block takes too long. `supervise` then says why.

    A call that blocks inside MPI cannot be ended by an exception.
    """
    signal.alarm(math.ceil(seconds))
    try:
        yield
    finally:
        signal.alarm(0)
