"""The test hosts themselves."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import launch.hosts
from launch.hosts import AGENT, KERNELS, LOCAL, TEMPORARY, why_unavailable
from tests.hosts.jobs import run_on, wait_until

pytestmark = pytest.mark.thorough

DESCRIBE_RANK = "import os; print(os.uname().nodename, len(os.sched_getaffinity(0)), end=';')"


def reaches(source, target):
    ended = source.run(["timeout", 2, AGENT, target.name, "hostname"])
    return ended.stdout == f"{target.name}\n"


def test_a_host_has_its_own_folders_and_no_route_out(start_hosts):
    first, second = start_hosts(2)
    for folder in (LOCAL, TEMPORARY, KERNELS, Path("/dev/shm")):
        file = folder / "only-on-the-first-test-host"
        run_on(first, "touch", file)
        seen = [each.exists() for each in (first.path(file), second.path(file), file)]
        assert seen == [True, False, False]
    assert list(second.path(KERNELS).glob("*/*.nbc"))
    links = json.loads(run_on(first, "ip", "-json", "link").stdout)
    assert [link["ifname"] for link in links if "UP" in link["flags"]] == ["lo", "eth0"]
    routes = json.loads(run_on(first, "ip", "-json", "route").stdout)
    assert [route["dst"] for route in routes] == ["10.0.0.0/24"]


@pytest.mark.parametrize("mpi", launch.hosts.MPIS)
def test_ranks_fill_the_slots_and_are_not_bound(start_hosts, mpi):
    hosts = start_hosts(2, mpi, slots=2)
    printed = run_on(hosts[0], *hosts.launcher(), "-n", 3, sys.executable, "-c", DESCRIBE_RANK)
    cores = len(psutil.Process().cpu_affinity())
    assert sorted(printed.stdout.split(";")) == ["", *(f"host{n} {cores}" for n in (1, 1, 2))]


def test_links_can_be_slowed_filtered_and_cut(start_hosts):
    hosts, others = start_hosts(3, rate="1gbit"), start_hosts(2)
    first, second, third = hosts
    hosts.set_rate("8mbit")
    [queue] = json.loads(run_on(first, "tc", "-json", "qdisc", "show", "dev", "eth0").stdout)
    assert queue["options"]["rate"] == 1_000_000  # bytes
    hosts.allow_only([(second, first, 22), (third, first, 23)])
    pairs = [(second, first), (first, second), (third, first)]
    assert [reaches(*pair) for pair in pairs] == [True, False, False]
    hosts.restore_links()
    hosts.cut(second)
    assert [reaches(first, second), reaches(first, third), reaches(*others)] == [False, True, True]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_hosts_leave_nothing_behind(ending):
    if reason := why_unavailable():
        pytest.skip(reason)
    before = set(psutil.net_if_stats()), Path("/etc/hosts").read_text()
    command = f"{AGENT} host2 'echo up; exec sleep 600' & exec sleep 600"
    script = [sys.executable, launch.hosts.__file__, "--", "sh", "-c", command]
    with psutil.Popen(script, stdout=subprocess.PIPE, start_new_session=True) as owner:
        assert owner.stdout.read(2) == b"up"
        processes = owner.children(recursive=True)
        # Ctrl-C goes to the whole group of processes.
        (os.killpg if ending == signal.SIGINT else os.kill)(owner.pid, ending)
    # The namespaces have no names, so they go with their processes.
    wait_until(lambda: not any(map(is_alive, processes)))
    assert (set(psutil.net_if_stats()), Path("/etc/hosts").read_text()) == before
    assert not LOCAL.exists()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
