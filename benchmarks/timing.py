"""Interleaved repeats, and tables of their medians."""

import statistics
import time


def timed(function):
    started = time.perf_counter()
    result = function()
    return time.perf_counter() - started, result


def medians(measures, repeats):
    """Each measure returns its seconds. They take turns, so that a slow spell hits all alike."""
    seconds = {name: [] for name in measures}
    for _ in range(repeats):
        for name, measure in measures.items():
            seconds[name].append(measure())
    return {name: statistics.median(times) for name, times in seconds.items()}


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
