"""Workload A on more ranks and on more rows."""

import statistics
import subprocess
import sys

from benchmarks.programs import LightGBM, Partree, XGBoost
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import WORKLOADS, agrawal
from partree.comm.communicator import even_blocks
from partree.comm.launcher import run_ranks

ALGORITHMS = ("auto", "sprint")


def seconds_on_ranks(ranks, algorithm, workload):
    """`workload` is a name, or a number of rows of A."""
    arguments = ["-m", __name__, algorithm, str(workload)]
    ended = run_ranks(ranks, arguments, stdout=subprocess.PIPE)
    ended.check_returncode()
    return float(ended.stdout)


def run(repeats):
    rows = []
    for algorithm in ALGORITHMS:
        cases = [(1, 4_000_000), (2, 4_000_000), (1, 1_000_000), (1, 10_000_000)]
        seconds = medians({case: _measure(algorithm, *case) for case in cases}, repeats)
        one, two, small, large = seconds.values()
        ratios = (f"{one / two:.2f}", f"{large / small:.1f}")
        rows.append([algorithm, *(f"{each:.3f}" for each in seconds.values()), *ratios])
    header = ["Algorithm", "4M, 1 rank", "4M, 2 ranks", "1M", "10M", "2-rank speed-up", "10M / 1M"]
    print_table("Workload A: seconds by ranks and rows", header, rows)


def against_two_threads(repeats):
    rows, peers = [], {"LightGBM": LightGBM(threads=2), "XGBoost hist": XGBoost("hist", threads=2)}
    for name in ("A", "B"):
        table = WORKLOADS[name]().train
        fits = {label: peer.prepare(table, 12) for label, peer in peers.items()}
        measures = {label: lambda fit=fit: timed(fit)[0] for label, fit in fits.items()}
        seconds = medians({"auto": _measure("auto", 2, name)} | measures, repeats)
        rows.append([name, *(f"{each:.3f}" for each in seconds.values())])
    print_table("Seconds on 2 ranks or 2 threads", ["Workload", "auto", *peers], rows)


def _measure(algorithm, ranks, rows):
    return lambda: seconds_on_ranks(ranks, algorithm, rows)


def _fit_on_this_rank(algorithm, workload):
    """The first fit loads the kernels. The median of the next three is printed."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    whole = None if workload.isdigit() else WORKLOADS[workload]().train
    edges = even_blocks(len(whole.labels) if whole else int(workload), world.size).tolist()
    table = (whole.rows if whole else agrawal)(*edges[world.rank : world.rank + 2])
    fit = Partree(algorithm).prepare(table, 12, world)
    times = []
    for _ in range(4):
        world.Barrier()
        times.append(world.allreduce(timed(fit)[0], MPI.MAX))
    if world.rank == 0:
        print(statistics.median(times[1:]))


if __name__ == "__main__":
    _fit_on_this_rank(*sys.argv[1:])
