"""Runs under an agreement, with each party's own command."""

import datetime
import json
import signal
import stat
import sys
from pathlib import Path

import numpy as np
import psutil
import pyarrow.parquet
import pytest

import partree as package
from tests.commands import partree, run
from tests.sites.jobs import read_audit
from tests.sites.parties import (
    SITES,
    deal_and_agree,
    expect_success,
    free_address,
    printed_by,
    start,
    wait_for,
    wait_until,
)

ROOT = Path(__file__).parents[2]
WITHOUT_MPI = "import sys; sys.modules['mpi4py'] = None\nfrom partree.cli import main\nmain()"
# A site that sends itself a signal when it is told of the third level's splits.
FAULTY = """
import os
from partree.cli import main
from partree.sites.answering import _Site

def split(self, given, split=_Site._split):
    if self.depth == 2:
        os.kill(os.getpid(), {number})
    split(self, given)

_Site._split = split
main()
"""


def start_all(*coordinators_flags, south=WITHOUT_MPI):
    programs = dict.fromkeys(SITES, WITHOUT_MPI) | {"south": south}
    jobs = {
        name: start(name, f"{name}.parquet", program=[sys.executable, "-c", program])
        for name, program in programs.items()
    }
    return jobs | {"hub": start("hub", *coordinators_flags)}


def test_parties_start_in_any_order_and_each_site_keeps_an_audit(table):
    deal_and_agree(table)
    began, program = datetime.datetime.now(datetime.UTC), [sys.executable, "-c", WITHOUT_MPI]

    def start_site(name):
        return start(name, f"{name}.parquet", "--audit", f"{name}.jsonl", program=program)

    Path("south.jsonl").touch(0o644)
    jobs = {"north": start_site("north")}
    wait_until(lambda: "waiting for the coordinator" in printed_by("north"))
    jobs["hub"] = start("hub", "--report", "run.json", program=program)
    wait_until(lambda: "north has connected" in printed_by("hub"))
    connections = psutil.Process(jobs["north"].pid).net_connections()
    assert [each.status for each in connections] == [psutil.CONN_ESTABLISHED]
    expect_success(jobs | {name: start_site(name) for name in SITES[1:]})

    report = json.loads(Path("run.json").read_text())
    assert package.load("model.json").hash == package.train(table, "class", max_depth=6).hash
    assert [party["rows"] for party in report["per_rank"][1:]] == [None] * 3
    plain, masked = [], []
    for name in SITES:
        assert stat.S_IMODE(Path(f"{name}.jsonl").stat().st_mode) == 0o600
        hello, *entries = read_audit(f"{name}.jsonl")
        assert (hello["kind"], {each["run"] for each in entries}) == ("Hello", {report["run"]})
        times = [datetime.datetime.fromisoformat(each["time"]) for each in entries]
        assert [began, *times] == sorted([began, *times])
        answers = [each for each in entries if "masked" in each]
        plain.append(np.concatenate([np.array(each["content"], np.int64) for each in answers]))
        masked.append(np.concatenate([np.array(each["masked"], np.uint64) for each in answers]))
        sent = sum(8 + each["bytes"] for each in answers)
        assert f"sent {len(answers):,} answers, {sent:,} bytes, masked" in printed_by(name)
        assert answers[0]["content"][-1] == len(pyarrow.parquet.read_table(f"{name}.parquet"))
    assert (np.sum(masked, axis=0).view(np.int64) == np.sum(plain, axis=0)).all()
    assert not (np.array(masked).view(np.int64) == plain).any()


@pytest.mark.parametrize(
    ("number", "cause"),
    [
        (signal.SIGKILL, "lost the connection to south"),
        pytest.param(signal.SIGTERM, "south hung up: it was stopped", marks=pytest.mark.thorough),
        pytest.param(signal.SIGSTOP, "nothing from south in 12 s", marks=pytest.mark.thorough),
    ],
    ids=["killed", "stopped", "silent"],
)
def test_a_lost_site_is_named_and_the_run_goes_on_when_all_are_back(table, number, cause):
    deal_and_agree(table)
    flags = ["--checkpoint", "saved", "--report", "run.json"]
    patience = ["--timeout", 12] * (number == signal.SIGSTOP)
    jobs = start_all(*flags, *patience, south=FAULTY.format(number=int(number)))
    south = jobs.pop("south")
    try:
        assert set(wait_for(jobs).values()) == {1}
    finally:
        south.kill()
        south.wait()
    assert all(cause in printed_by(name) for name in jobs), printed_by("hub")
    assert not [*Path().glob("*model*"), *Path().glob("*run.json*")]

    expect_success(start_all(*flags))
    assert package.load("model.json").hash == package.train(table, "class", max_depth=6).hash
    levels = json.loads(Path("run.json").read_text())["communication"]["by_level"]
    assert [level["calls"] > 0 for level in levels] == [False] * 3 + [True] * 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("coordinator --agreement agreement.toml", "needs --key"),
        ("coordinator --key hub.key --target class", "--key goes with --agreement"),
        ("coordinator --agreement agreement.toml --key hub.key --max-depth 9", "[train]"),
        ("coordinator --agreement agreement.toml --key hub.key -o hub.key", "also an input"),
        ("site north.parquet --dry-run", "--dry-run goes with --agreement"),
        (
            "site north.parquet --agreement agreement.toml --key north.key --audit north.key",
            "input",
        ),
        ("keygen north", "never replaced"),
        ("agreement north.parquet --target class", "may have been edited"),
    ],
)
def test_bad_usage_is_refused_and_nothing_is_lost(table, arguments, cause):
    deal_and_agree(table)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in partree(*arguments.split(), status=2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_key_is_for_its_owner_alone():
    partree("keygen", "north", umask=0)
    assert stat.S_IMODE(Path("north.key").stat().st_mode) == 0o600
    assert "PRIVATE" not in Path("north.crt").read_text()


@pytest.mark.thorough
def test_the_three_site_example():
    own = {"VENV": sys.prefix, "ADDRESS": free_address()}
    run([ROOT / "launch/three-sites-tls.sh", "out"], env=own)
    model = package.load("out/tls/model.json")
    assert model.evaluate("out/test.csv")["accuracy"] > 0.95
    sources = [f"sqlite:///out/{name}.db#loans" for name in SITES]
    codes = ["elevel", "car", "zipcode"]
    assert model.hash == package.train(sources, "class", categorical=codes, max_depth=6).hash
