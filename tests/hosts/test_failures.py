import signal
from pathlib import Path

import pytest

from launch.hosts import LOCAL
from partree.sites.mpi_id3.site import Site
from partree.strategies.sprint import Sprint
from tests.hosts.jobs import (
    TRAIN,
    partree_on,
    pausing_in,
    pausing_under_n,
    ranks_on,
    read_report,
    resume,
    run_on,
    start_until_paused,
    wait_until,
)

pytestmark = pytest.mark.thorough

# The command line, with seconds in place of a minute for the sites to start.
IMPATIENT = """
import partree.api.sites.over_mpi
from partree.cli import main
partree.api.sites.over_mpi._LEAST_START_UP_SECONDS = 0
main()
"""


def start_training(hosts, data, *flags):
    train = [*TRAIN, data, "--algorithm", "sprint", "--checkpoint", "saved", *flags]
    return start_until_paused(hosts[0], [*pausing_under_n(Sprint.apply_splits), *train, "-n", 3])


def assert_it_resumes_on_two_hosts(hosts, data, model):
    assert not Path("model.json").exists()
    launcher = {"PARTREE_LAUNCHER": " ".join(hosts.launcher(hosts[:2]))}
    partree_on(hosts[0], *TRAIN, data, "-n", 2, "--checkpoint", "saved", env=launcher)
    report = read_report()
    assert 1 < report["resumed_nodes"] < report["tree"]["nodes"]
    assert report["tree"]["hash"] == model.hash


def sites_command(hosts, program, data):
    command = [*hosts.launcher(), "-n", 1, *program, "coordinator", "--target", "class"]
    command += ["--timeout", 5]
    for name in ("north", "south"):
        command += [":", "-n", 1, *program, "site", data, "--name", name]
    return command


def test_a_killed_rank_ends_every_process(start_hosts, data, model):
    hosts = start_hosts(3)
    job = start_training(hosts, data)
    [rank] = ranks_on(hosts[2])
    rank.kill()
    wait_until(lambda: not any(host.processes() for host in hosts))
    assert job.wait() != 0
    assert_it_resumes_on_two_hosts(hosts, data, model)


def test_a_cut_link_ends_the_command_at_the_timeout(start_hosts, data, model):
    hosts = start_hosts(3)
    job = start_training(hosts, data, "--timeout", 5)
    hosts.cut(hosts[2])
    resume()
    # The lost host's rank ends too. What the launcher left there cannot be told to.
    wait_until(lambda: not (hosts[0].processes() or hosts[1].processes() or ranks_on(hosts[2])))
    assert job.wait() != 0
    assert "has waited over 5 s" in Path("job.log").read_text()
    assert_it_resumes_on_two_hosts(hosts, data, model)


def test_ctrl_c_ends_a_command_whose_link_is_cut(start_hosts, data):
    hosts = start_hosts(3)
    job = start_training(hosts, data)
    hosts.cut(hosts[2])
    job.send_signal(signal.SIGINT)
    wait_until(lambda: not (hosts[0].processes() or hosts[1].processes()))
    assert job.wait() == 130


def test_a_site_whose_link_is_cut_is_named_and_every_site_ends(start_hosts, data):
    hosts = start_hosts(3)
    start_until_paused(hosts[0], sites_command(hosts, pausing_in(Site.follow), data))
    hosts.cut(hosts[2])
    resume()
    wait_until(lambda: not ranks_on(*hosts))
    assert "nothing from south in 5 s" in Path("job.log").read_text()
    assert not Path("model.json").exists()


def test_sites_that_cannot_reach_each_other_are_told_that_mpi_needs_it(start_hosts, data):
    hosts = start_hosts(3)
    coordinator, north, south = hosts
    hosts.allow_only([(coordinator, north), (coordinator, south)])
    command = sites_command(hosts, ["python", "-c", IMPATIENT], data)
    ended = run_on(coordinator, *command, status=137)
    assert "MPI needs every pair of hosts to reach each other" in ended.stderr


def test_a_rank_0_that_cannot_see_the_checkpoint_says_so(start_hosts, data):
    hosts = start_hosts(2)
    train = [*TRAIN, data, "-n", 2, "--checkpoint", LOCAL / "saved"]
    partree_on(hosts[0], *train)
    assert "resuming from a checkpoint" in partree_on(hosts[0], *train).stderr
    elsewhere = {"PARTREE_LAUNCHER": " ".join(hosts.launcher(hosts[::-1]))}
    said = partree_on(hosts[1], *train, env=elsewhere).stderr
    assert f"found no checkpoint at {LOCAL}/saved/checkpoint.json on host2" in said
