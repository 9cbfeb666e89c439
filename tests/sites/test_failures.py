import sys
from pathlib import Path

import pyarrow as pa
import pytest

from tests.cli.test_failing_jobs import is_running
from tests.commands import run
from tests.sites.jobs import saved, separate_commands
from tests.tables import large_mixed

FAULTY_SITE = """
import os, pathlib, signal, sys
from partree.cli import main
from partree.sites.mpi_id3.site import Site

def follow(self, words, follow=Site.follow):
    for pid in (os.getpid(), os.getppid()):
        pathlib.Path(f"{{pid}}.pid").touch()
    if "south" in sys.argv:
        {fault}
    follow(self, words)

Site.follow = follow
main()
"""


@pytest.mark.parametrize(
    ("fault", "timeout", "message"),
    [
        ("os.kill(os.getpid(), signal.SIGKILL)", 600, "south died of SIGKILL"),
        ("os.kill(os.getpid(), signal.SIGTERM)", 600, "south was stopped"),
        ("os.kill(os.getpid(), signal.SIGSTOP)", 5, "nothing from south in 5 s"),
    ],
)
@pytest.mark.thorough
def test_a_lost_site_is_named_and_the_job_leaves_nothing(fault, timeout, message):
    Path("model.json").write_text("old")
    data = saved(pa.table(large_mixed(300)), "rows.parquet")
    command = separate_commands(
        ["--timeout", timeout, "--report", "run.json"],
        [data, "--name", "north"],
        [data, "--name", "south"],
        program=[sys.executable, "-c", FAULTY_SITE.format(fault=fault)],
    )
    ended = run(command, status=None, deadline=40)
    assert ended.returncode not in (0, 2)
    assert message in ended.stderr
    assert "north" not in ended.stderr
    pids = [path.stem for path in Path().glob("*.pid")]
    assert pids
    assert not any(map(is_running, pids))
    assert {path.name for path in Path().iterdir() if path.suffix != ".pid"} == {"model.json", data}
    assert Path("model.json").read_text() == "old"
