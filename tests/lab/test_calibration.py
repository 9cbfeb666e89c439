import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from partree.lab.calibration import ASSUMED_WITHIN_HOST, platform_xml
from tests.checkups import BETWEEN, WITHIN, healthy_checkup
from tests.commands import run

ODD_NAMES = ["a--->b", '<cluster radical="0-1"/>', "&\x01\n-", "naïve-"]
EXCHANGES = 100


def replayed_exchange_seconds(hosts, size):
    """As SimGrid times two ranks, on these hosts of platform.xml, that swap `size` bytes."""
    for rank in (0, 1):
        exchange = [f"irecv {1 - rank} 0 {size} 2", f"isend {1 - rank} 0 {size} 2", "waitall"]
        actions = ["init", *exchange * EXCHANGES, "finalize"]
        Path(f"rank{rank}").write_text("".join(f"{rank} {action}\n" for action in actions))
    Path("trace").write_text("rank0\nrank1\n")
    Path("hosts").write_text("".join(f"host-{host}\n" for host in hosts))
    files = ["-platform", "platform.xml", "-hostfile", "hosts", "-replay", "trace"]
    ended = run(["smpirun", "-np", 2, *files])
    return float(re.search(r"Simulation time (\S+)", ended.stderr + ended.stdout)[1]) / EXCHANGES


@pytest.mark.skipif(not shutil.which("smpirun"), reason="needs SimGrid: Debian's libsimgrid-dev")
@pytest.mark.parametrize(
    ("checkup", "hosts", "speed"),
    [
        (healthy_checkup(ODD_NAMES), (0, 1023), BETWEEN),
        (healthy_checkup(ODD_NAMES), (5, 5), WITHIN),
        (healthy_checkup(["lone"]), (0, 0), WITHIN),
        (healthy_checkup(["a", "b"], ranks_per_host=1), (0, 0), ASSUMED_WITHIN_HOST),
    ],
    ids=["between", "within", "lone", "assumed"],
)
def test_simgrid_gives_back_what_was_measured(checkup, hosts, speed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("platform.xml").write_text(platform_xml(checkup))
    for size in (8, 10**4, 10**7):
        expected = speed.latency + size / speed.bandwidth
        assert replayed_exchange_seconds(hosts, size) == pytest.approx(expected, rel=0.02)


def test_the_names_of_hosts_stay_in_a_comment():
    text = platform_xml(healthy_checkup(ODD_NAMES))
    assert [each.tag for each in ElementTree.fromstring(text)] == ["config", "cluster"]
    assert text.count("<cluster") == 1
    assert "a- - -&gt;b" in text


@pytest.mark.parametrize(("hosts", "radical"), [(1, "0-0"), (2, "0-1023"), (1500, "0-1499")])
def test_a_lone_host_stays_alone_and_a_cluster_gets_room_to_grow(hosts, radical):
    text = platform_xml(healthy_checkup([f"n{n}" for n in range(hosts)], ranks_per_host=4))
    cluster = ElementTree.fromstring(text).find("cluster")
    assert (cluster.get("radical"), cluster.get("core")) == (radical, "4")
