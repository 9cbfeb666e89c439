"""Decide how many threads a rank gets, and start them."""

import os

from partree.comm.communicator import Communicator
from partree.comm.placement import allowed_cores, shares_of_cores
from partree.errors import warn
from partree.options import parse_threads
from partree.threads import Workers


def start_workers(threads: int, comm: Communicator) -> Workers:
    """Start this rank's threads. A `threads` of -1 asks for its share of the cores."""
    is_bound = len(allowed_cores()) == 1 < (os.cpu_count() or 1)
    if threads != 1 and is_bound and comm.rank == 0 and comm.size > 1:
        warn(
            "rank 0 is bound to one core, so threads cannot speed it up. Give the launcher "
            "--bind-to none, or give srun --cpus-per-task"
        )
    if threads == -1:
        threads = max(int(shares_of_cores(comm.placements)[comm.rank]), 1)
    return Workers(threads)


def lone_workers(threads: object) -> Workers:
    """Start the threads of a lone process, as for prediction. `threads` is the user's, unparsed."""
    return start_workers(parse_threads(threads), Communicator())
