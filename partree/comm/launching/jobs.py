"""Run a function on newly launched ranks.

The request and its result pass through a folder, which only the caller and rank 0 need to see.
"""

import platform
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from partree.comm.communicator import Communicator
from partree.comm.environment import is_first_process
from partree.comm.launching.launcher import run_ranks
from partree.comm.world import join_world
from partree.errors import InputError, PartreeWarning
from partree.outputs import write_bytes
from partree.startup import spare_full_collections

Request = TypeVar("Request", bound=msgspec.Struct)

_COMPLAINT_PREFIX = "partree job refused: "  # starts a line of output, if rank 0 has no folder


class Outcome(msgspec.Struct):
    """What rank 0 hands back: a result with its warnings, or the text of an InputError."""

    result: dict[str, Any] = {}
    warnings: list[str] = []
    complaint: str | None = None


def run_job(
    module: str,
    request: msgspec.Struct,
    folder: Path,
    ranks: int,
    launcher: Sequence[str] | None = None,
    timeout: float | None = None,
    threads: int = 1,
    **popen: Any,
) -> Outcome:
    """Run `module` on new ranks, and return its outcome or raise its error.

    The module's main must call `serve`, which gets `request`. Rank 0 must see `folder`.
    """
    write_bytes(folder / "request.json", msgspec.json.encode(request))
    popen |= {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    arguments = ["-m", module, str(folder.absolute())]
    ended = run_ranks(ranks, arguments, launcher, timeout, threads, **popen)
    with suppress(FileNotFoundError):
        outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
        if outcome.complaint:
            raise InputError(outcome.complaint)
        if ended.returncode == 0:
            return outcome
    if printed := re.search(f"{_COMPLAINT_PREFIX}(.*)", ended.stdout):
        raise InputError(printed[1])
    raise RuntimeError(f"the ranks ended with status {ended.returncode}:\n{ended.stdout[-4000:]}")


def serve(kind: type[Request], work: Callable[[Request, Communicator], dict[str, Any]]) -> None:
    """Collective. Call `work` with the request of `run_job`, and hand rank 0's result back."""
    spare_full_collections()
    folder = Path(sys.argv[1])
    try:
        comm = join_world()
        with comm.aborting_on_failure(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PartreeWarning)
            result = work(msgspec.json.decode(_share_request(folder, comm), type=kind), comm)
        messages = [str(each.message) for each in caught if each.category is PartreeWarning]
        outcome = Outcome(result, messages)
    except InputError as error:
        outcome = Outcome(complaint=str(error))
    if not is_first_process():
        return
    if outcome.complaint and not folder.is_dir():
        print(_COMPLAINT_PREFIX + outcome.complaint, flush=True)
    else:
        write_bytes(folder / "outcome.json", msgspec.json.encode(outcome))


def _share_request(folder: Path, comm: Communicator) -> bytes:
    """Collective. Read the request on rank 0, and return it on every rank."""
    request = None
    with comm.sharing_input_errors():
        if comm.rank == 0:
            try:
                request = (folder / "request.json").read_bytes()
            except FileNotFoundError:
                raise InputError(
                    f"rank 0, on {platform.node()}, does not share the folder {folder.parent} with "
                    "the host that launched it. Put that host first in the launcher's list, or use "
                    "a folder that both see: a sweep's is its -o, and that of ranks= is TMPDIR"
                ) from None
    return comm.broadcast_message(request, bytes)
