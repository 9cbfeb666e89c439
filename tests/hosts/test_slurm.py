"""launch/slurm.sbatch, on a throw-away Slurm that runs inside the test hosts alone."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from launch.hosts import LOCAL
from tests.hosts.jobs import run_on, wait_until

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(
        not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged"])),
        reason="Slurm is not installed: apt-get install slurmctld slurmd slurm-client munge",
    ),
]

SCRIPT = Path(__file__).parents[2] / "launch" / "slurm.sbatch"
# The hosts share the machine's cgroups, so no plugin here may use them.
SLURM_CONF = f"""
ClusterName=test
SlurmctldHost=host1
SlurmUser=root
StateSaveLocation={LOCAL}/state
SlurmdSpoolDir={LOCAL}/spool
SlurmctldPidFile={LOCAL}/slurmctld.pid
SlurmdPidFile={LOCAL}/slurmd.pid
TmpFS={LOCAL}
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
SlurmdParameters=config_overrides
NodeName=host[1-2] CPUs=1
PartitionName=all Nodes=ALL Default=YES
"""


def start_slurm(hosts):
    Path("slurm.conf").write_text(SLURM_CONF)
    Path("cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # v2 would ask systemd for a scope
    key = os.urandom(128)
    for host in hosts:
        host.path(LOCAL / "munge.key").write_bytes(key)
        host.path(LOCAL / "munge.key").chmod(0o600)
        host.path("/run/munge").mkdir()
        files = [f"--{kind}-file={LOCAL}/munge.{kind}" for kind in ("key", "log", "pid", "seed")]
        run_on(host, "munged", *files)
    for host, daemon in [(hosts[0], "slurmctld"), *((host, "slurmd") for host in hosts)]:
        with Path(f"{daemon}-{host.name}.log").open("w") as log:
            host.popen([daemon, "-D"], stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    wait_until(lambda: hosts[0].run(["sinfo", "-h", "-o", "%D %t"]).stdout == "2 idle\n")


@pytest.mark.parametrize(("mpi", "pmi"), [("mpich", "pmi2"), ("openmpi", "pmix")])
def test_the_script_runs_a_sweep_over_two_hosts(start_hosts, tmp_path, mpi, pmi):
    hosts = start_hosts(2, mpi, env={"SLURM_CONF": str(tmp_path / "slurm.conf")})
    start_slurm(hosts)
    if "can not load PMIx" in Path("slurmd-host1.log").read_text() and pmi == "pmix":
        pytest.skip("Slurm cannot load PMIx: apt-get install libpmix-dev")
    Path("sweep.toml").write_text("ranks = [1, 2]\nrows = 5000\nmax_depth = 3\nrepeats = 1")
    submit = ["sbatch", "--wait", "--ntasks=2", "--output=job.log", SCRIPT, "sweep.toml", "out"]
    ended = hosts[0].run(submit, env={"VENV": sys.prefix, "PMI": pmi}, timeout=300)
    assert ended.returncode == 0, ended.stderr + Path("job.log").read_text()
    alone, spread = map(json.loads, Path("out/results.jsonl").read_text().splitlines())
    assert [host["name"] for host in spread["hosts"]] == ["host1", "host2"]
    assert spread["tree"]["hash"] == alone["tree"]["hash"]
