"""Replays in SimGrid, against times that can be worked out by hand."""

import gzip
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

from partree.comm.traces import About, Details, Event, Trace
from partree.errors import InputError
from partree.lab.simulation import sweeps
from partree.lab.simulation.actions import actions_of
from partree.lab.simulation.platforms import read_platform
from partree.lab.simulation.simgrid import replay
from partree.lab.traces import load_trace, store_trace
from tests.commands import partree

PLATFORMS = Path(__file__).parents[2] / "configs" / "platforms"
PART = 4_000_000  # a tenth of a second on the SP2's links
needs_simgrid = pytest.mark.skipif(not shutil.which("smpirun"), reason="SimGrid is not installed")


def one_call(ranks, operation, details, microseconds=lambda rank: 0):
    events = []
    for rank in range(ranks):
        where = {"ph": "X", "pid": rank, "tid": rank}
        cpu = {"tdur": microseconds(rank), "dur": 10**9}  # as if it had waited long for a core
        events.append(Event("find", args=Details(stage="fit"), cat="compute", **cpu, **where))
        events.append(
            Event(operation, args=Details(stage="fit", **details(rank)), cat="call", **where)
        )
        events.append(Event("load", args=Details(stage="load"), cat="compute", tdur=10**9, **where))
    return Trace(About(1, ranks), events)


def simulated(trace, name="sp2", ranks_per_host=None):
    platform = read_platform(PLATFORMS / f"{name}.xml")
    hosts = platform.place(trace.other_data.ranks, ranks_per_host)
    return replay(actions_of(trace), platform, hosts)


def to_all_others(rank):
    return {
        "bytes_to": {peer: PART + 8 for peer in range(4) if peer != rank},
        "sends_lengths": True,
    }


def own_part(root=None):
    return lambda _: {"buffer_bytes": PART, "root": root, "sends_lengths": True}


@needs_simgrid
@pytest.mark.parametrize(
    ("operation", "details", "parts"),
    [
        ("send", to_all_others, 3),
        ("alltoall", to_all_others, 3),
        ("send", lambda rank: {"bytes_to": {3: PART} if rank == 1 else {}}, 1),
        ("allgather", own_part(), 3),
        ("gather", own_part(root=2), 3),
        ("broadcast", own_part(root=1), 2),
        ("allreduce", lambda _: {"buffer_bytes": PART}, 2),
        ("scan", lambda _: {"buffer_bytes": PART}, 2),
    ],
)
def test_a_call_on_four_ranks_takes_as_long_as_its_busiest_link(operation, details, parts):
    assert simulated(one_call(4, operation, details)) == pytest.approx(0.1 * parts, rel=0.01)


@needs_simgrid
def test_computing_is_cpu_time_on_the_platforms_processor():
    trace = one_call(3, "barrier", lambda _: {}, microseconds=lambda rank: 100_000 * rank)
    assert simulated(trace, "infiniband") == pytest.approx(0.2, rel=0.01)
    assert simulated(trace, "sp2") == pytest.approx(20, rel=0.01)


@needs_simgrid
def test_ranks_on_one_host_share_its_link():
    trace = one_call(4, "send", to_all_others)
    for ranks_per_host, seconds in ((1, 3 * PART / 118e6), (2, 4 * PART / 118e6), (4, PART / 5e9)):
        on_ethernet = simulated(trace, "gigabit-ethernet", ranks_per_host)
        assert on_ethernet == pytest.approx(seconds, rel=0.1)


def test_a_call_that_simgrid_cannot_count_is_refused():
    with pytest.raises(InputError, match="over 2 GB"):
        actions_of(one_call(3, "allgather", lambda _: {"buffer_bytes": 2**30}))


def test_hosts_fill_in_the_order_of_the_file(tmp_path):
    (tmp_path / "p.xml").write_text(
        '<platform><zone><host id="big" speed="2.5gigaflops" core="3"/>'
        '<cluster prefix="n" suffix=".a" radical="1,4-5" speed="500Mf,1Mf"/></zone></platform>'
    )
    platform = read_platform(tmp_path / "p.xml")
    assert [host.name for host in platform.place(6, None)] == ["big"] * 3 + ["n1.a", "n4.a", "n5.a"]
    assert [host.flops for host in platform.place(2, 1)] == [2.5e9, 5e8]
    with pytest.raises(InputError, match="room for only 6 ranks"):
        platform.place(7, None)
    with pytest.raises(InputError, match="fewer than 2 cores"):
        platform.place(4, 2)


@pytest.mark.parametrize(("real", "numbers"), [("abab", "0101"), ("bbac", "0012")])
def test_a_run_that_spanned_hosts_is_placed_as_it_ran(real, numbers):
    provenance = SimpleNamespace(binding=[f"{host}:0-3" for host in real])
    run = SimpleNamespace(ranks=4, hosts=set(real), parameters={}, provenance=provenance)
    ethernet, sp2 = (read_platform(PLATFORMS / f"{n}.xml") for n in ("gigabit-ethernet", "sp2"))
    placed = sweeps._place(run, ethernet, None)
    assert [host.name for host in placed] == [f"node{number}" for number in numbers]
    with pytest.raises(InputError, match="Give --ranks-per-host"):
        sweeps._place(run, sp2, None)
    assert len(set(sweeps._place(run, sp2, 1))) == 4


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("ranks = 4", "not a SimGrid platform"),
        ('<?xml version="1.0" encoding="utf-9"?><platform/>', "unknown encoding"),
        ("<platform/>", "no <cluster> or <host>"),
        ('<host id="a"/>', "no speed"),
        ('<host id="a" speed="fast"/>', "cannot read the speed"),
        ('<host id="a" speed="1Gf" core="0"/>', "needs a core"),
    ],
)
def test_a_bad_platform_is_refused_with_its_fault(tmp_path, content, fault):
    (tmp_path / "p.xml").write_text(content)
    with pytest.raises(InputError, match=fault):
        read_platform(tmp_path / "p.xml")


def test_a_damaged_trace_is_refused(tmp_path):
    name = store_trace(tmp_path, "sprint", one_call(2, "barrier", lambda _: {}))
    assert load_trace(tmp_path, name).other_data.ranks == 2
    file = tmp_path / "traces" / name
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        load_trace(tmp_path, name)
    file.write_bytes(gzip.compress(b'{"a":' + b"[" * 100_000))
    with pytest.raises(InputError, match="damaged"):
        load_trace(tmp_path, name)


@needs_simgrid
def test_a_time_too_long_to_store_is_refused(tmp_path):
    slow = '<platform version="4.1"><zone id="z" routing="Full"><host id="a" speed="0.1f"/></zone>'
    head = (PLATFORMS / "sp2.xml").read_text().partition("<!--")[0]
    (tmp_path / "p.xml").write_text(f"{head}{slow}</platform>")
    platform = read_platform(tmp_path / "p.xml")
    name = store_trace(tmp_path, "sprint", one_call(1, "barrier", lambda _: {}, lambda _: 10**6))
    with pytest.raises(InputError, match="Check the units"):
        sweeps._simulate(tmp_path, name, platform, platform.hosts)


def test_ranks_per_host_too_many_to_store_are_refused(tmp_path):
    simulate = "simulate", tmp_path, "--platform", PLATFORMS / "sp2.xml"
    assert "--ranks-per-host" in partree(*simulate, "--ranks-per-host", 2**31, status=2).stderr


def test_a_sweep_with_no_finished_run_says_so(tmp_path):
    (tmp_path / "results.jsonl").touch()
    with pytest.raises(InputError, match="has finished"):
        sweeps._runs_to_replay(tmp_path)


def test_without_simgrid_the_message_says_how_to_get_it(tmp_path):
    simulate = "simulate", tmp_path, "--platform", PLATFORMS / "sp2.xml"
    assert "libsimgrid-dev" in partree(*simulate, env={"PATH": ""}, status=2).stderr


@needs_simgrid
@pytest.mark.thorough
def test_a_sweep_is_traced_and_simulated_apart_from_its_measured_times(tmp_path):
    config, out = tmp_path / "sweep.toml", tmp_path / "an out"
    config.write_text('algorithm = "sliq-d"\nranks = 3\nrows = 30000\nmax_depth = 3\nrepeats = 1\n')
    simulate = "simulate", out, "--platform", PLATFORMS / "sp2.xml"
    partree("experiment", config, "-o", out)
    assert "trace = true" in partree(*simulate, status=2).stderr

    config.write_text(config.read_text() + "trace = true")
    partree("experiment", config, "-o", out)
    results = (out / "results.jsonl").read_text()
    run = json.loads(results.splitlines()[1])
    assert run["launcher"] == run["provenance"]["launcher"]
    partree(*simulate)
    assert (out / "results.jsonl").read_text() == results
    times = json.loads((out / "simulated" / "sp2.json").read_text())["runs"][run["trace"]]
    on_the_wire = min(rank["bytes_received"] for rank in run["per_rank"]) / 40e6
    assert times["simulated_seconds"] > times["computing_seconds"] + on_the_wire
    assert (times["hosts"], times["is_same_processor"]) == (3, False)
    assert (out / "figures" / "simulated-time.png").exists()

    (out / "traces" / run["trace"]).unlink()
    assert "Run the sweep again" in partree(*simulate, status=2).stderr
    partree("experiment", config, "-o", out)
    partree(*simulate)
