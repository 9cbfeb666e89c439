import pytest
from msgspec.structs import replace

from partree.cli.checkup_lines import describe, format_speed
from partree.comm.checks.links import Speed
from partree.comm.checks.shared_folders import FolderView
from partree.lab.checkup import WORKING_FOLDER, DataView
from tests.checkups import BETWEEN, healthy_checkup

HOSTS = [f"n{number}" for number in range(500)]


def findings(checkup, local_files=False):
    return [line for line in describe(checkup, local_files) if line.topic in ("warning", "fault")]


def test_a_healthy_cluster_has_no_findings():
    assert not findings(healthy_checkup(HOSTS))


@pytest.mark.parametrize(
    ("name", "topic"), [("partree", "fault"), ("MPI", "fault"), ("numpy", "warning")]
)
def test_the_host_with_another_version_is_named_even_if_it_is_the_first(name, topic):
    checkup = healthy_checkup(HOSTS)
    checkup.facts["n0"].versions[name] = "0.9"
    [line] = findings(checkup)
    assert line.topic == topic
    assert line.text.endswith("and 495 more; 0.9 on n0")


@pytest.mark.parametrize("speed", [Speed(BETWEEN.latency, 1e6), Speed(0.01, BETWEEN.bandwidth)])
def test_a_slow_host_is_named(speed):
    checkup = healthy_checkup(HOSTS)
    checkup.links.between["n321"] = speed
    [line] = findings(checkup)
    assert line.text.startswith("the link between hosts is slow on n321.")


def test_ranks_bound_to_one_core_are_named():
    checkup = healthy_checkup(HOSTS)
    checkup.placements[7] = checkup.placements[6]
    [line] = findings(checkup)
    assert "2 ranks on n3 must" in line.text
    assert "Ranks 6, 7 are bound to the same core" in line.text


def test_local_files_should_differ_and_others_should_not():
    checkup = healthy_checkup(["a", "b"])
    assert [line.topic for line in findings(checkup, local_files=True)] == ["warning"]
    checkup.facts["b"].data["a.csv"] = DataView(1, "other")
    assert not findings(checkup, local_files=True)
    assert [line.topic for line in findings(checkup)] == ["fault"]


def test_a_folder_that_one_host_lacks():
    checkup = healthy_checkup(["a", "b", "c"])
    checkup.facts["b"].folders[WORKING_FOLDER] = FolderView(2, None)
    line = ("folders", "the working folder: shared by a, c, but not with b")
    assert line in describe(checkup, False)


def test_it_stays_short_when_every_host_is_different():
    checkup = healthy_checkup(HOSTS)
    checkup.placements[:] = [replace(each, processor=each.host) for each in checkup.placements]
    for number, (host, facts) in enumerate(checkup.facts.items()):
        facts.versions["numpy"] = host
        facts.data["a.csv"] = DataView(error=f"trouble {number}")
        checkup.links.between[host] = Speed(1e-4, 1e6 * (number + 1))
    lines = list(describe(checkup, False))
    assert len(lines) < 25
    assert max(len(line.text) for line in lines) < 200


@pytest.mark.parametrize(
    ("speed", "text"),
    [
        ((20.5e-6, 10.71e9), "latency 20.5 us, bandwidth 10.71 GB/s"),
        ((700e-6, 2.39e6), "latency 700.0 us, bandwidth 2.39 MB/s"),
        ((0.04, 119_500), "latency 40.0 ms, bandwidth 119.50 kB/s"),
    ],
)
def test_units_fit(speed, text):
    assert format_speed(*speed) == text
