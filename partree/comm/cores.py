"""The cores that a rank may run on, and the threads that it gets."""

import os
import platform
import sys
from collections import Counter
from fractions import Fraction

from partree.comm.communicator import Communicator
from partree.errors import warn
from partree.options import parse_threads
from partree.threads import Workers

Placement = tuple[str, set[int]]  # a rank's host, and the cores that it may run on


def allowed_cores() -> set[int]:
    return os.sched_getaffinity(0) if sys.platform == "linux" else set(range(os.cpu_count() or 1))


def find_placements(comm: Communicator) -> list[Placement]:
    """Collective. By rank."""
    return comm.allgather_messages((platform.node(), allowed_cores()), tuple[str, set[int]])


def share_of_cores(placements: list[Placement], rank: int) -> int:
    """Each core is divided evenly among the ranks that may run on it."""
    host, own = placements[rank]
    users = Counter(core for name, cores in placements if name == host for core in cores)
    return max(int(sum(Fraction(1, users[core]) for core in own)), 1)


def start_workers(threads: int, comm: Communicator) -> Workers:
    """Collective if `threads` is -1, which asks for this rank's share of the cores."""
    is_bound = len(allowed_cores()) == 1 < (os.cpu_count() or 1)
    if threads != 1 and is_bound and comm.rank == 0 and comm.size > 1:
        warn(
            "rank 0 is bound to one core, so threads cannot speed it up. Give the launcher "
            "--bind-to none, or give srun --cpus-per-task"
        )
    return Workers(share_of_cores(find_placements(comm), comm.rank) if threads == -1 else threads)


def lone_workers(threads: object) -> Workers:
    """For prediction, which runs on one process. `threads` is as the user gave it."""
    return start_workers(parse_threads(threads), Communicator())
