"""Find out whether the launcher and the library work together, and how fast two ranks talk."""

import statistics
import subprocess
import sys
import time
from collections.abc import Sequence

import msgspec
import numpy as np

from partree.comm.communicator import Communicator
from partree.comm.environment import is_first_process
from partree.comm.launcher import run_ranks
from partree.comm.placement import allowed_cores
from partree.comm.world import join_world
from partree.errors import InputError

LIBRARIES = ("numpy", "numba", "mpi4py", "pyarrow")
_MARK = "partree-link "
_DEADLINE_SECONDS = 120


class Link(msgspec.Struct, frozen=True):
    """As partree sees it: through Python and the meter."""

    library: str
    latency: float  # seconds for one small exchange
    bandwidth: float  # bytes a second, each way at once


def available_cores() -> int:
    return len(allowed_cores())


def try_two_ranks(launcher: Sequence[str] | None = None) -> Link:
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        ended = run_ranks(2, ["-m", __name__], launcher, _DEADLINE_SECONDS, **streams)
    except subprocess.TimeoutExpired:
        raise InputError(f"two ranks did not finish in {_DEADLINE_SECONDS} s") from None
    _, found, rest = ended.stdout.partition(_MARK)
    if ended.returncode or not found:
        raise InputError(ended.stdout.strip()[-1000:] or "the launcher started no second rank")
    return msgspec.json.decode(rest.splitlines()[0], type=Link)


def _exchange_seconds(comm: Communicator, size: int, repeats: int) -> float:
    message, sizes = np.ones(size, np.uint8), np.zeros(2, np.int64)
    sizes[1 - comm.rank] = size
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        comm.send_batches(message, sizes, incoming=sizes)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _measure() -> None:
    comm = join_world()
    if comm.size == 2:
        large = 2**22
        latency = _exchange_seconds(comm, 8, 500)
        link = Link(comm.library, latency, large / _exchange_seconds(comm, large, 30))
        if comm.rank == 0:
            print(_MARK + msgspec.json.encode(link).decode())


if __name__ == "__main__":
    try:
        _measure()
    except InputError as error:
        sys.exit(str(error) if is_first_process() else 0)
