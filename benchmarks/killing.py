"""Kill one rank of a running job."""

import psutil

_RANK_VARIABLES = ("PMI_RANK", "OMPI_COMM_WORLD_RANK")  # MPICH's and Open MPI's


def rank_of(process):
    """None for a launcher, its helpers, and a process that has ended."""
    try:
        environment = process.environ()
    except (psutil.Error, OSError):
        return None
    return next((int(environment[name]) for name in _RANK_VARIABLES if name in environment), None)


def kill_rank(job, rank):
    """Return once the job has failed."""
    found = [each for each in job.children(recursive=True) if rank_of(each) == rank]
    if not found:
        raise SystemExit("a run ended before its rank could be killed")
    found[0].kill()
    if not job.wait():
        raise SystemExit("a run ended well although a rank was killed")
