"""What a launcher tells a process about its job, read without starting MPI."""

import os
import sys

from partree.comm.slurm import in_interactive_step

# The (rank, size) variables of Open MPI, MVAPICH, Hydra (MPICH, Intel MPI), HPE's PALS and srun.
# srun comes last, since the other launchers may use it to start their own daemons.
_LAUNCHER_VARIABLES = (
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("PALS_RANKID", None),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("PMIX_RANK", None),
)
# Open MPI, PRRTE, MVAPICH and Hydra each set one of these, and srun never does.
_MPI_LAUNCHER_MARKS = (
    "OMPI_COMM_WORLD_RANK",
    "PRTE_LAUNCHED",
    "MV2_COMM_WORLD_RANK",
    "MPI_LOCALRANKID",
)
# A rank's place among those of its host, from Open MPI, MVAPICH, Hydra, PALS and srun.
_LOCAL_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_LOCAL_RANK",
    "MV2_COMM_WORLD_LOCAL_RANK",
    "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",
    "SLURM_LOCALID",
)


def launched_as() -> tuple[int, int | None] | None:
    """Return (rank, job size), or None with no launcher. The size is None if it is not told."""
    for rank, size in _LAUNCHER_VARIABLES:
        if rank in os.environ and (size is None or size in os.environ):
            launch = int(os.environ[rank]), int(os.environ[size]) if size else None
            return None if _describes_a_slurm_session(*launch) else launch
    return None


def _describes_a_slurm_session(rank: int, size: int | None) -> bool:
    """Tell whether this rank and size were only inherited from an interactive Slurm shell.

    srun's MPI plugins give such a shell the variables of rank 0.
    """
    return (
        rank == 0
        and (size is None or str(size) == os.environ.get("SLURM_STEP_NUM_TASKS"))
        and not _launched_by_an_mpi()
        and in_interactive_step()
    )


def launched_by_open_mpi() -> bool:
    return "OMPI_COMM_WORLD_RANK" in os.environ


def launched_by_srun() -> bool:
    return "SLURM_STEP_NUM_TASKS" in os.environ and not _launched_by_an_mpi()


def _launched_by_an_mpi() -> bool:
    return any(mark in os.environ for mark in _MPI_LAUNCHER_MARKS)


def is_first_on_its_host() -> bool:
    """Tell whether this is its host's lowest rank. False if the launcher does not say."""
    return next(filter(None, map(os.environ.get, _LOCAL_RANK_VARIABLES)), None) == "0"


def others_may_be_waiting() -> bool:
    """Tell whether this is one of several ranks and has not started MPI.

    If it exits now, the others may wait for it forever.
    """
    launch = launched_as()
    return launch is not None and launch[1] != 1 and "mpi4py" not in sys.modules


def is_first_process() -> bool:
    """Tell whether this is rank 0 or a lone process: the one that prints and writes files."""
    launch = launched_as()
    return launch is None or launch[0] == 0
