"""Join the ranks that a launcher started, or stand alone without touching MPI."""

from typing import Any

from partree.comm.communicator import Communicator
from partree.comm.environment import NO_MPI, launched_as
from partree.errors import InputError


def join_world() -> Communicator:
    """Collective."""
    launch = launched_as()
    if launch is None or launch[1] == 1:
        return Communicator()
    rank, size = launch
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        raise InputError(NO_MPI) from None
    world = MPI.COMM_WORLD
    if world.size == 1 and (size is not None or rank > 0):
        raise InputError(
            f"the launcher started {size or 'several'} processes, but {MPI.get_vendor()[0]} sees "
            "each one alone: the launcher and the library are from different MPIs. Use the "
            "launcher that `partree doctor` names, or `partree train -n RANKS`"
        )
    return adopt(world)


def adopt(mpi_comm: Any) -> Communicator:
    """A metered communicator over an mpi4py one. Collective."""
    if not hasattr(mpi_comm, "Iexscan"):
        raise InputError("comm must be an mpi4py communicator, such as MPI.COMM_WORLD")
    if mpi_comm.size == 1:
        return Communicator()
    from partree.comm.mpi import MpiCommunicator

    return MpiCommunicator(mpi_comm)
