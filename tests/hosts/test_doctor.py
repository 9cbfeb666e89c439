import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from launch.hosts import LOCAL
from tests.commands import DEADLINE, PARTREE
from tests.hosts.jobs import partree_on

pytestmark = pytest.mark.thorough
PAYLOAD_SHARE = 0.94  # of a link's rate: the rest is TCP's headers and acknowledgements


def doctor(hosts, ranks, *arguments, status=0):
    command = [*hosts.launcher(), "-n", ranks, *PARTREE, "doctor", *arguments]
    ended = hosts[0].run(command, DEADLINE)
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended.stdout


def near_the_rate(bits_per_second):
    """Wide enough for a busy machine, and too narrow for a factor of two."""
    return pytest.approx(0.9 * PAYLOAD_SHARE * bits_per_second / 8, rel=0.3)


def test_it_finds_what_differs_among_hosts(start_hosts):
    hosts = start_hosts(3, rate="20mbit")
    Path("shared.csv").write_text("x\n1\n")
    for host in hosts:
        host.path(LOCAL / "copied.csv").write_text("x\n1\n")
        host.path(LOCAL / "stale.csv").write_text(f"x\n{int(host.name == 'host2')}\n")
    hosts[0].path(LOCAL / "lone.csv").write_text("x\n1\n")
    slow = ["tbf", "rate", "2mbit", "burst", "3200", "limit", "16mb"]
    assert not hosts[2].run(["tc", "qdisc", "replace", "dev", "eth0", "root", *slow]).returncode
    local = [LOCAL / name for name in ("copied.csv", "stale.csv", "lone.csv")]

    printed = doctor(hosts, 3, "shared.csv", *local, "--folder", LOCAL, status=1)

    for text in (
        "3 ranks on 3 hosts",
        "shared.csv: 1 file, the same on every host",
        "copied.csv: 1 file, the same on every host",
        "stale.csv on host2 differs from that on host1, host3",
        f"on host2, host3: {LOCAL}/lone.csv: no such file",
        "the working folder: shared by all hosts",
        "the temporary folder: not shared",
        "the kernel cache: not shared",
        f"{LOCAL}: not shared",
    ):
        assert text in printed
    assert re.search("between hosts is slow on .*host3", printed)
    folders = [Path(), *(host.path(LOCAL) for host in hosts)]
    assert not [file for folder in folders for file in folder.glob(".*")]


def test_plain_doctor_works_across_a_slow_link(start_hosts):
    ended = start_hosts(2, rate="1mbit")[0].run([*PARTREE, "doctor"], DEADLINE)
    assert "working on 2 ranks" in ended.stdout
    assert 1e3 * float(re.search(r"bandwidth (\S+) kB/s", ended.stdout)[1]) == near_the_rate(1e6)


def test_the_platform_has_the_rate_of_a_hosts_link(start_hosts):
    doctor(start_hosts(2, rate="8mbit", slots=2), 4, "--platform", "p.xml")
    cluster = ElementTree.parse("p.xml").find("cluster")
    between, within = (float(cluster.get(n).removesuffix("Bps")) for n in ("bw", "loopback_bw"))
    assert between == near_the_rate(8e6)
    assert within > 10 * between


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_a_sweep_places_its_ranks_and_measures_between_their_hosts(start_hosts, mpi):
    """Left to itself, the launcher would put all four ranks on the first host."""
    Path("sweep.toml").write_text(
        "algorithm = 'sprint'\nranks = 4\nranks_per_host = 2\nrows = 2000\nrepeats = 1"
    )
    host = start_hosts(2, mpi, rate="8mbit", slots=4)[0]
    partree_on(host, "experiment", "sweep.toml", "-o", "out")
    result = json.loads(Path("out/results.jsonl").read_text())
    assert [each["ranks"] for each in result["provenance"]["hosts"]] == [2, 2]
    assert result["sweep"]["bandwidth"] == near_the_rate(8e6 / 2)  # one rank's share


def test_a_host_with_no_library_says_so(start_hosts):
    hosts = start_hosts(2)
    broken = ["env", "MPI4PY_LIBMPI=/no/such/libmpi.so"]
    ranks = ["-n", 1, *PARTREE, "doctor", ":", "-n", 1, *broken, *PARTREE, "doctor"]
    ended = hosts[0].run([*hosts.launcher(), *ranks], DEADLINE)
    assert ended.returncode == 1
    assert "no MPI library was found on host2" in ended.stderr
