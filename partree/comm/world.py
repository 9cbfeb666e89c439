"""Join the ranks that a launcher started, or stand alone without touching MPI."""

import warnings
from typing import Any, BinaryIO

from partree.comm.communicator import Communicator
from partree.comm.environment import NO_MPI, launched_as, launched_by_open_mpi
from partree.errors import InputError


def join_world(timeout: float | None = None) -> Communicator:
    """Collective. `timeout` limits the wait in each call."""
    launch = launched_as()
    if launch is None or launch[1] == 1:
        return Communicator()
    rank, size = launch
    mpi = _load_library()
    vendor = mpi.get_vendor()[0]
    mismatch = InputError(
        f"the launcher started {size or 'several'} processes that {vendor} cannot join: the "
        "launcher and the library are from different MPIs. Use the launcher that `partree doctor` "
        "names, or `partree train -n RANKS`"
    )
    if launched_by_open_mpi() and vendor != "Open MPI":
        raise mismatch  # before MPICH starts, since it would abort without saying why
    if not mpi.Is_initialized():
        mpi.Init_thread()
    if mpi.COMM_WORLD.size == 1 and (size is not None or rank > 0):
        raise mismatch
    return adopt(mpi.COMM_WORLD, timeout)


def join_star(names: list[str], timeout: float, audit: BinaryIO | None) -> Communicator:
    """Collective, after `join_world`. `names` are the coordinator's and then the sites'."""
    from partree.comm.mpi_star import MpiStar

    return Communicator(MpiStar(names, timeout, audit))


def _load_library() -> Any:
    import mpi4py

    mpi4py.rc(initialize=False, finalize=True)
    try:
        with warnings.catch_warnings():  # mpi4py's own word on a mismatch would double ours
            warnings.filterwarnings("ignore", "suspicious MPI execution environment")
            from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise InputError(NO_MPI) from None
    return MPI


def adopt(mpi_comm: Any, timeout: float | None = None) -> Communicator:
    """A metered communicator over an mpi4py one. Collective."""
    if not hasattr(mpi_comm, "Iexscan"):
        raise InputError("comm must be an mpi4py communicator, such as MPI.COMM_WORLD")
    if mpi_comm.size == 1:
        return Communicator()
    from partree.comm.mpi import MpiMesh

    return Communicator(MpiMesh(mpi_comm, timeout=timeout))
