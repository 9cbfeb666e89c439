"""Launch ranks, to learn whether the launcher and the library work together, and how fast.

The ranks run this very module. Rank 0 prints the answer, which the launching process reads.
"""

import subprocess
import sys
import time
from collections.abc import Sequence

import msgspec

from partree.comm.checks.links import measure_links, median_speed
from partree.comm.communicator import Communicator
from partree.comm.environment import is_first_process
from partree.comm.launching.launcher import run_ranks
from partree.comm.placement import allowed_cores, hosts_of
from partree.comm.world import join_world
from partree.errors import InputError

LIBRARIES = ("numpy", "numba", "mpi4py", "pyarrow")
_ANSWER_PREFIX = "partree-link "  # sets the answer apart from whatever the launcher prints
_DEADLINE_SECONDS = 120
_MORE_SECONDS_PER_RANK = 1
_SECONDS_FOR_RANK_0_TO_PRINT = 2


class Link(msgspec.Struct, frozen=True):
    """The speed between two ranks of a job, with the overhead of Python and the meter."""

    library: str
    latency: float  # seconds for one small exchange
    bandwidth: float  # bytes a second for one rank, each way at once, while its whole host sends
    hosts: int  # if there are several, the link is the one between them


def available_cores() -> int:
    return len(allowed_cores())


def measure_link(ranks: int, launcher: Sequence[str] | None = None) -> Link:
    """Launch at least 2 ranks, and measure the link between their hosts, or within their one."""
    deadline = _DEADLINE_SECONDS + _MORE_SECONDS_PER_RANK * ranks
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    try:
        ended = run_ranks(ranks, ["-m", __name__], launcher, deadline, **streams)
    except subprocess.TimeoutExpired:
        raise InputError(f"{ranks} ranks did not finish in {deadline} s") from None
    if found := ended.stdout.partition(_ANSWER_PREFIX)[2]:
        answer = msgspec.json.Decoder(Link | str).decode(found.splitlines()[0])
        if not isinstance(answer, Link):
            raise InputError(answer)
        if ended.returncode == 0:
            return answer
    raise InputError(ended.stdout.strip()[-1000:] or "the launcher started no ranks")


def _link_of(world: Communicator) -> Link:
    """Collective. Measure all the links, and return the median one as a single rank gets it."""
    if world.size == 1:
        raise InputError("the launcher started no second rank")
    links, hosts = measure_links(world), hosts_of(world.placements)
    speed = median_speed((links.between or links.within).values())
    ranks_sharing_the_link = max(host.ranks for host in hosts) if links.between else 1
    return Link(world.library, speed.latency, speed.bandwidth / ranks_sharing_the_link, len(hosts))


def _print_link() -> None:
    """Run on each launched rank. Rank 0 prints a `Link`, or an error's text, as JSON."""
    answer: Link | str
    try:
        world = join_world()
        with world.aborting_on_failure():
            answer = _link_of(world)
    except InputError as error:
        answer = str(error)
    if is_first_process():
        print(_ANSWER_PREFIX + msgspec.json.encode(answer).decode(), flush=True)
    elif isinstance(answer, str):
        # The other ranks may have started MPI, and only a failure makes the launcher end them.
        time.sleep(_SECONDS_FOR_RANK_0_TO_PRINT)
        sys.exit(1)


if __name__ == "__main__":
    _print_link()
