"""Join the ranks that a launcher started, or stand alone without touching MPI."""

import platform
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from partree.comm.communicator import Communicator
from partree.comm.environment import (
    is_first_on_its_host,
    is_first_process,
    launched_as,
    launched_by_open_mpi,
)
from partree.comm.launching.remedies import no_library, wrong_launcher
from partree.errors import InputError


def join_world(timeout: float | None = None) -> Communicator:
    """Collective. Return the communicator of all ranks. `timeout` limits the wait in each call."""
    launch = launched_as()
    if launch is None or launch[1] == 1:
        return Communicator()
    rank, size = launch
    mpi = _load_library()
    vendor = mpi.get_vendor()[0]
    if launched_by_open_mpi() and vendor != "Open MPI":
        # Before MPICH starts, since it would abort without saying why.
        raise wrong_launcher(vendor, size)
    if not mpi.Is_initialized():
        with _without_mismatch_warning():
            mpi.Init_thread()
    if mpi.COMM_WORLD.size == 1 and (size is not None or rank > 0):
        raise wrong_launcher(vendor, size)
    return adopt(mpi.COMM_WORLD, timeout)


def join_some_ranks(ranks: list[int]) -> Communicator:
    """Return a communicator of these ranks of the world, numbered anew in this order.

    It is collective on these ranks only, and must come after `join_world`.
    """
    world = _load_library().COMM_WORLD
    everyone = world.Get_group()
    members = everyone.Incl(ranks)
    joined = world.Create_group(members)
    try:
        return adopt(joined)
    finally:
        for handle in (joined, members, everyone):
            handle.Free()


def join_star(names: list[str], timeout: float, audit: BinaryIO | None) -> Communicator:
    """Collective, after `join_world`. Return the communicator of a job of sites.

    `names` has the coordinator's name and then the sites'. A site logs what it sends to `audit`.
    """
    from partree.comm.mpi_star import MpiStar

    return Communicator(MpiStar(names, timeout, audit))


def _load_library() -> Any:
    """Return mpi4py's `MPI` module, without starting MPI."""
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    try:
        with _without_mismatch_warning():
            from mpi4py import MPI
    except (ImportError, RuntimeError):
        error = no_library(platform.node())
        # Only rank 0 prints errors, but its host may have the library. Without MPI this host
        # cannot tell it, so one rank here prints too.
        if is_first_on_its_host() and not is_first_process():
            sys.stderr.write(f"partree: error: {error}\n")
        raise error from None
    return MPI


@contextmanager
def _without_mismatch_warning() -> Iterator[None]:
    """Silence mpi4py's warning of a wrong launcher, which `wrong_launcher` explains better."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "suspicious MPI execution environment")
        yield


def adopt(mpi_comm: Any, timeout: float | None = None) -> Communicator:
    """Collective. Wrap an mpi4py communicator in a metered one."""
    if not hasattr(mpi_comm, "Iexscan"):
        raise InputError("comm must be an mpi4py communicator, such as MPI.COMM_WORLD")
    if mpi_comm.size == 1:
        return Communicator()
    from partree.comm.mpi import MpiMesh

    return Communicator(MpiMesh(mpi_comm, timeout=timeout))
