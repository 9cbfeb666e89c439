"""Small records, traces and simulations with times that a test chooses, and their report."""

import csv
import html
import json
import re
from collections import defaultdict
from unittest import mock

from partree.comm.traces import About, Details, Event, Trace
from partree.lab.records import RESULTS, read_records
from partree.lab.report.page import write_report
from partree.lab.simulation.results import Simulated, Simulation, save_simulation


def run_of(algorithm, ranks, seconds=1.0, *, cores=2, repeat=0, size=None, **keys):
    """A line of results.jsonl. It names a trace, which does not exist."""
    size = size or {"rows": 1000}
    rows = size.get("rows") or size["rows_per_rank"] * ranks
    to_each = 1000 * len(algorithm) if ranks > 1 else 0
    sent = to_each * ranks**2
    rank = {
        "bytes_received": to_each * ranks,
        "bytes_sent_to": [to_each] * ranks,
        "peak_memory_bytes": 10**8,
        "by_phase": {"find": {"seconds": seconds, "seconds_in_calls": 0}},
    }
    return {
        "format_version": 1,
        "status": "ok",
        "parameters": {"algorithm": algorithm, "ranks": ranks, **size},
        "repeat": repeat,
        "started": "2026-01-01T00:00:00+00:00",
        "wall_seconds": seconds,
        "sweep": {"title": "Made up"},
        "versions": {},
        "algorithm": algorithm,
        "ranks": ranks,
        "rows": rows,
        "tree": {"hash": "abc", "nodes": 3},
        "seconds": {"fit": seconds},
        "communication": {"bytes": sent, "by_phase": {"find": {"bytes": sent}}, "by_level": []},
        "per_rank": [rank] * ranks,
        "mpi": "Some MPI 1.0",
        "hosts": [{"name": "a", "ranks": ranks, "cores": cores}],
        "shape": None,
        "trace": f"{algorithm}-{ranks}-ranks-{rows}-{repeat}.json.gz",
    } | keys


def trace_of(ranks, rounds=1):
    """In each round a rank computes for 500 µs, waits for 300 and transfers for 200."""
    events = []
    for rank in range(ranks):
        loading = Details(stage="load")
        events.append(Event("setup", "X", rank, rank, loading, "compute", 0, 7000))
        computing, calling = Details(stage="fit"), Details(stage="fit", waiting=300)
        for start in range(7000, 7000 + 1000 * rounds, 1000):
            events.append(Event("find", "X", rank, rank, computing, "compute", start, 500))
            events.append(Event("allreduce", "X", rank, rank, calling, "call", start + 500, 500))
    return Trace(About(1, ranks), events)


def simulate(folder, platform, timed_runs, hosts=1, is_same_processor=True):
    """`timed_runs` pairs each run with its simulated seconds, of which a quarter is computing."""
    results = {
        run["trace"]: Simulated(seconds, seconds / 4, hosts, is_same_processor)
        for run, seconds in timed_runs
    }
    save_simulation(folder, Simulation(1, platform, "0" * 64, "SimGrid 3", None, results))


def report(folder, runs):
    """Returns the page. Its figures are empty files, since drawing takes seconds."""
    (folder / RESULTS).write_text("".join(json.dumps(run) + "\n" for run in runs))
    history = read_records(folder)
    with mock.patch("partree.lab.report.page.render", return_value=defaultdict(bytes)):
        return write_report(folder, history, history[-1].sweep).read_text()


def table(folder, name):
    with (folder / "tables" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def text_of(markup):
    return " ".join(html.unescape(re.sub("<.*?>", " ", markup)).split())


def findings(page):
    """The text of those that open the page, by topic."""
    opening = page[page.index('<ul id="findings"') : page.index("<nav>")]
    items = re.findall(r'<a href="#.*?">(.*?)</a>(.*?)</li>', opening, re.DOTALL)
    return {text_of(topic): text_of(text) for topic, text in items}
