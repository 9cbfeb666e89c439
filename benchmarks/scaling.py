"""Workload A on more ranks, more threads and more rows."""

import statistics
import subprocess
import sys

from benchmarks.programs import LightGBM, Partree, XGBoost, among
from benchmarks.timing import medians, print_table, timed
from benchmarks.workloads import WORKLOADS, agrawal
from partree.comm.communicator import even_blocks
from partree.comm.launching.launcher import run_ranks

ALGORITHMS = ("auto", "sprint")


def seconds_on_ranks(ranks, algorithm, workload, threads=1, peers="together"):
    """`workload` is a name, or a number of rows of A. Ranks that are "apart" each fit all of it."""
    arguments = ["-m", __name__, algorithm, str(workload), str(threads), peers]
    ended = run_ranks(ranks, arguments, threads=threads, stdout=subprocess.PIPE)
    ended.check_returncode()
    return float(ended.stdout)


def run(repeats, chosen=None, million=1_000_000):
    """The control is two whole fits at once. It shows how much work a second core adds here."""
    rows = []
    for algorithm in among(ALGORITHMS, chosen):
        cases = [(1, 4 * million), (2, 4 * million), (1, 4 * million, 2)]
        cases += [(2, 4 * million, 1, "apart"), (1, million), (1, 10 * million)]
        seconds = medians({case: _measure(algorithm, *case) for case in cases}, repeats)
        one, two_ranks, two_threads, two_fits, small, large = seconds.values()
        ratios = (one / two_ranks, one / two_threads, 2 * one / two_fits, large / small)
        ratios = (f"{each:.2f}" for each in ratios)
        rows.append([algorithm, *(f"{each:.3f}" for each in seconds.values()), *ratios])
    header = ["Algorithm", "4M, 1 rank", "4M, 2 ranks", "4M, 2 threads", "Two at once", "1M", "10M"]
    header += ["2-rank speed-up", "2-thread speed-up", "The control's", "10M / 1M"]
    print_table("Workload A: seconds by ranks, threads and rows", header, rows)


def against_two_threads(repeats, chosen=None):
    rows, peers = [], {"LightGBM": LightGBM(threads=2), "XGBoost hist": XGBoost("hist", threads=2)}
    for name in ("A", "B"):
        table, measures = WORKLOADS[name]().train, {}
        for ours in among(["auto"], chosen):
            measures[f"{ours}, ranks"] = _measure(ours, 2, name)
            measures[f"{ours}, threads"] = _measure(ours, 1, name, 2)
        fits = {label: peers[label].prepare(table, 12) for label in among(peers, chosen)}
        measures |= {label: lambda fit=fit: timed(fit)[0] for label, fit in fits.items()}
        seconds = medians(measures, repeats, peers)
        rows.append([name, *(f"{each:.3f}" for each in seconds.values())])
    print_table("Seconds on 2 ranks or 2 threads", ["Workload", *measures], rows)


def _measure(algorithm, ranks, *how):
    return lambda: seconds_on_ranks(ranks, algorithm, *how)


def _fit_on_this_rank(algorithm, workload, threads, peers):
    """The first fit loads the kernels. The median of the next three is printed."""
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    comm = MPI.COMM_SELF if peers == "apart" else world
    whole = None if workload.isdigit() else WORKLOADS[workload]().train
    edges = even_blocks(len(whole.labels) if whole else int(workload), comm.size).tolist()
    table = (whole.rows if whole else agrawal)(*edges[comm.rank : comm.rank + 2])
    fit = Partree(algorithm, threads=int(threads)).prepare(table, 12, comm)
    times = []
    for _ in range(4):
        world.Barrier()
        times.append(world.allreduce(timed(fit)[0], MPI.MAX))
    if world.rank == 0:
        print(statistics.median(times[1:]))


if __name__ == "__main__":
    _fit_on_this_rank(*sys.argv[1:])
