"""--timeout, the warning of a long wait, --trace, and what a report says of its launcher."""

import gzip
import json
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import partree as package
from partree.comm.launching.launcher import find_launcher, run_ranks
from partree.comm.launching.placing import placing
from partree.comm.placement import Placement, is_oversubscribed
from partree.comm.provenance import as_ranges, describe_launcher
from partree.errors import InputError
from tests.commands import partree, run, under_mpiexec

TABLE = {"x": list(range(40)), "y": [row // 10 % 2 for row in range(40)]}
# Rank 1 never comes to the call that rank 0 waits in.
ABSENT = """
import time, numpy as np
from partree.comm import watchdog
from partree.comm.world import join_world
watchdog.WARNING_SECONDS = 0.5
comm = join_world()
comm.barrier()
comm.limit_waiting(2)
comm._transport.may_spin = True
time.sleep(100 * comm.rank)
with comm.meter.phase("find", 3):
    sizes = np.array([1, 1])
    comm.{call}
"""


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"{x},{y}\n" for x, y in zip(*TABLE.values(), strict=True)]
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(rows))
    return ["t.csv", "--target", "y"]


@pytest.mark.parametrize(
    "call", ["allreduce(sizes, 'sum')", "alltoall(sizes, sizes, incoming=sizes)"]
)
def test_a_waiting_rank_says_where_it_waits_and_then_ends_the_job(call):
    program = textwrap.dedent(ABSENT.format(call=call))
    ended = run(under_mpiexec(2, sys.executable, "-c", program), status=None, deadline=60)
    where = f"in {call.partition('(')[0]}, in phase find of level 3"
    warning, error = (line for line in ended.stderr.splitlines() if line.startswith("partree"))
    assert warning.startswith("partree: warning: rank 0 on ")
    assert where in warning
    assert f"has waited over 2 s {where}" in error
    assert ended.returncode


@pytest.mark.parametrize("timeout", [0, -1, "soon", float("nan"), np.array([1, 2])])
def test_a_timeout_must_be_some_seconds(timeout):
    with pytest.raises(InputError, match="bad timeout"):
        package.train(TABLE, "y", timeout=timeout)


def test_train_and_cv_write_traces(table, tmp_path):
    partree("train", *table, "-n", 2, "--timeout", 100, "--trace", "t.json.gz")
    events = json.loads(gzip.decompress((tmp_path / "t.json.gz").read_bytes()))["traceEvents"]
    assert {event["pid"] for event in events if event.get("cat") == "call"} == {0, 1}
    partree("cv", *table, "--folds", 2, "--trace", "cv.json")
    events = json.loads((tmp_path / "cv.json").read_text())["traceEvents"]
    assert {event["cat"] for event in events if event["args"].get("stage") == "fit"} == {"compute"}


def test_launched_ranks_send_their_trace_back(tmp_path):
    model = package.train(TABLE, "y", ranks=2, trace=tmp_path / "t.json", timeout=100)
    assert json.loads((tmp_path / "t.json").read_text())["otherData"]["ranks"] == 2
    assert "traces" not in model.report


@pytest.mark.parametrize(("name", "fault"), [("t.csv", "also an input"), ("model.json", "both")])
def test_a_trace_replaces_no_other_file(table, name, fault):
    assert fault in partree("train", *table, "--trace", name, status=2).stderr


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("mpirun -n 4 --bind-to core /a/bin/partree train t.csv", "mpirun -n 4 --bind-to core"),
        ("mpirun -x PGPASSWORD=hush -n 2 python3.11 a.py", "mpirun -x 'PGPASSWORD=***' -n 2"),
        ("mpirun -wdir /a/partree -n 2 partree train t.csv", "mpirun -wdir /a/partree -n 2"),
        ("mpirun -x A=/a/partree -n 2 partree train t.csv", "mpirun -x A=/a/partree -n 2"),
        ("mpiexec -genv API_TOKEN hush -n 2", "mpiexec -genv API_TOKEN '***' -n 2"),
        ("mpirun -x PGPASSWORD -n 2", "mpirun -x PGPASSWORD -n 2"),
        ("mpirun ./run postgresql://a:hush@b/c", "mpirun ./run postgresql://a:***@b/c"),
    ],
)
def test_a_launchers_command_is_shown_without_secrets(command, shown):
    assert describe_launcher(command.split()) == shown


def test_cores_are_written_as_ranges():
    assert as_ranges(frozenset({8, 0, 1, 2, 3, 10, 11})) == "0-3,8,10-11"


def test_containers_on_one_machine_share_its_cores():
    hosts = ("a", "b", "c")
    assert is_oversubscribed([Placement(host, "one", frozenset({0, 1})) for host in hosts])
    assert not is_oversubscribed([Placement(host, host, frozenset({0, 1})) for host in hosts])


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        ("slurm-wlm 22.05.8", "--nodes=3 --ntasks-per-node=2"),
        ("mpirun (Open MPI) 5.0.11", "--map-by ppr:2:node"),
        ("mpirun.openmpi (OpenRTE) 4.1.4", "--map-by ppr:2:node"),
        ("HYDRA build details: Launchers available: ssh rsh fork slurm ll lsf", "-ppn 2"),
        ("aprun 6.6", None),
    ],
)
def test_each_launcher_is_told_the_ranks_per_host_in_its_own_words(tmp_path, version, flags):
    launcher = tmp_path / "launch"
    launcher.write_text(f"#!/bin/sh\necho '{version}'\n")
    launcher.chmod(0o755)
    assert placing([str(launcher), "-N", "{ranks_per_host}"], 5, 2)[1:] == ["-N", "2"]
    if flags:
        assert placing([str(launcher)], 5, 2)[1:] == flags.split()
    else:
        with pytest.raises(InputError, match="Add it to the launcher"):
            placing([str(launcher)], 5, 2)


def test_a_launcher_that_needs_ranks_per_host_is_refused_without_it():
    with pytest.raises(InputError, match="must set that key"):
        placing(["aprun", "-N", "{ranks_per_host}"], 4, None)


def test_the_installed_launcher_takes_the_flags_for_ranks_per_host():
    launcher = placing(find_launcher(), 2, 2)
    ended = run_ranks(2, ["-c", "print('started')"], launcher, 60, stdout=subprocess.PIPE)
    assert ended.stdout.count("started") == 2
