"""A trace agrees with the run report, and keeps the rules of the trace-event format."""

import json
import time
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import partree
from partree.comm.traces import tracing
from partree.comm.world import adopt
from partree.errors import InputError
from tests.tables import large_mixed, take

pytestmark = pytest.mark.mpi


def traced(world, folder, algorithm):
    share = take(large_mixed(3000, classes=3), np.arange(world.rank, 3000, world.size))
    path = folder / "trace.json"
    model = partree.train(share, "class", comm=world, algorithm=algorithm, max_depth=4, trace=path)
    world.barrier()
    return model.report, json.loads(path.read_text())["traceEvents"]


@pytest.mark.parametrize("algorithm", ["auto", "sprint", "sliq-d", "id3"])
def test_a_trace_has_every_call_and_byte_of_the_report(world, folder, algorithm):
    report, events = traced(world, folder, algorithm)
    for rank, account in enumerate(report["per_rank"]):
        own = [e["args"] for e in events if e["pid"] == rank and e.get("cat") == "call"]
        own = [call for call in own if call["stage"] == "fit"]
        assert len(own) == account["calls"]
        assert sum(call["bytes_received"] for call in own) == account["bytes_received"]
        for phase, booked in account["by_phase"].items():
            assert sum(c["bytes"] for c in own if c["phase"] == phase) == booked["bytes_sent"]
    by_level = Counter()
    for event in events:
        by_level[event["args"].get("level")] += event["args"].get("bytes", 0)
    for level in report["communication"]["by_level"]:
        assert by_level[level["level"]] == level["bytes"]


def test_a_ranks_slices_nest_and_leave_no_gap(world, folder):
    _, events = traced(world, folder, "sliq-d")
    own = [event for event in events if event["pid"] == world.rank and event["ph"] == "X"]
    stages = [event for event in own if event["cat"] == "stage"]
    held = [event for event in own if event["cat"] != "stage"]
    assert {"load", "fit"} <= {stage["name"] for stage in stages}
    for row in (stages, held):
        assert all(a["ts"] + a["dur"] == b["ts"] for a, b in pairwise(row))
    assert {stage["ts"] for stage in stages} <= {event["ts"] for event in held}
    asking = [e["args"] for e in held if e["name"] == "send" and e["args"]["phase"] == "lookup"]
    others = {str(rank) for rank in range(world.size) if rank != world.rank}
    assert set(asking[0]["bytes_to"]) == others
    assert asking[0]["peer"] == (1 - world.rank if world.size == 2 else "several")


def test_waiting_lasts_until_the_last_rank_calls(world):
    comm = adopt(world)
    with tracing(comm, True) as traces:
        time.sleep(0.2 * (world.rank == world.size - 1))
        comm.allreduce(np.zeros(1), "sum")
    comm.close()
    assert len(traces) == (world.rank == 0)
    for trace in traces:
        calls = [event for event in trace.trace_events if event.cat == "call"]
        last = max(call.ts for call in calls)
        assert [call.ts + call.args.waiting for call in calls] == [last] * world.size
        slept = next(e for e in trace.trace_events if (e.pid, e.cat) == (world.size - 1, "compute"))
        assert slept.tdur < 200_000 <= slept.dur  # sleeping is not CPU time


def test_a_trace_that_cannot_be_written_is_refused_on_every_rank(world, folder):
    with pytest.raises(InputError, match="cannot write"):
        partree.train({"x": [1], "y": [0]}, "y", comm=world, trace=folder / "none" / "t.json")


def test_the_report_says_where_the_job_ran(world, folder):
    provenance = traced(world, folder, "auto")[0]["provenance"]
    assert provenance["launcher"].endswith(f" -n {world.size}")
    assert [host["ranks"] for host in provenance["hosts"]] == [world.size]
    assert len(provenance["binding"]) == world.size
    assert provenance["mpi"].split()[0] in ("MPICH", "Open", "Intel", "MVAPICH")
