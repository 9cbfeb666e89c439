"""Interleaved repeats, and tables of their medians."""

import statistics
import time

SLOW_SECONDS = 10


def timed(function):
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def medians(measures, repeats, peers=()):
    """Each measure returns its seconds. They take turns, so that a slow spell hits all alike.

    One of `peers` that takes over `SLOW_SECONDS` is timed only once.
    """
    seconds = {name: [] for name in measures}
    for _ in range(repeats):
        for name, measure in measures.items():
            if not (name in peers and seconds[name] and seconds[name][0] > SLOW_SECONDS):
                seconds[name].append(measure())
    return {name: statistics.median(times) for name, times in seconds.items()}


def require_one_tree(hashes):
    if len(hashes) > 1:
        raise SystemExit(f"the trees differ: {hashes}")
    return next(iter(hashes))


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
