"""Keys and an agreement in the working folder, and parties that run under it on loopback."""

import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from partree.api.progress import Progress
from partree.api.sites.over_tls import (
    identity_in,
    open_agreement,
    read_site,
    run_coordinator,
    run_site,
)
from partree.data.given import Paths
from partree.sites.tls.identity import generate
from tests.commands import DEADLINE, PARTREE
from tests.fuzz.harness import command
from tests.sites.jobs import saved

SITES = ("north", "south", "west")
AGREEMENT = Path("agreement.toml")


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


def agree(sample, *flags, sites=SITES, target="class", address=None):
    """`sample` is a file, and `flags` are those of `partree agreement`."""
    for name in ("hub", *sites):
        generate(name, days=2)
    address = address or free_address()
    assert command("agreement", sample, "--target", target, "--address", address, *flags) == 0


def deal_and_agree(table, *flags, **settings):
    """Each site gets a Parquet file of its name, and they are of uneven sizes."""
    ends = [0, len(table) // 10, len(table) // 2, len(table)]
    for name, start, stop in zip(SITES, ends, ends[1:], strict=False):
        saved(table[start:stop], f"{name}.parquet")
    agree(saved(table, "pooled.parquet"), *flags, **settings)


def edit(old, new, path=AGREEMENT):
    """Writes `path`, as the agreement with one change."""
    text = AGREEMENT.read_text()
    assert old in text, text
    Path(path).write_text(text.replace(old, new, 1))


def wait_until(condition):
    deadline = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < deadline, "the deadline passed"
        time.sleep(0.02)


class Threads(ThreadPoolExecutor):
    """Parties as threads of this process, over real TLS. Each method returns a future."""

    def __init__(self):
        super().__init__(16)
        self.said = []  # by the coordinator

    def coordinator(self, timeout=DEADLINE, checkpoint=None):
        def run():
            agreement, models = open_agreement(AGREEMENT), []
            identity = identity_in(agreement, Path("hub.key"), is_coordinator=True)
            settings = None, timeout, checkpoint, Progress(), self.said.append, models.append
            run_coordinator(agreement, identity, *settings)
            return models[0]

        return self.submit(run)

    def site(self, name, agreement=AGREEMENT, key=None, timeout=DEADLINE, audit=None):
        def run():
            own = open_agreement(Path(agreement))
            identity = identity_in(own, Path(key or f"{name}.key"), is_coordinator=False)
            holdings = read_site(own, Paths([f"{name}.parquet"]), {})
            return run_site(own, identity, holdings, timeout, audit, Progress(), lambda _: None)

        return self.submit(run)

    def has_said(self, text):
        return any(text in line for line in self.said)


def train_in_threads(**settings):
    with Threads() as threads:
        sites = [threads.site(name) for name in SITES]
        model = threads.coordinator(**settings).result()
    for site in sites:
        site.result()
    return model


def failures_in_threads(**settings):
    """What ends each party, by its name."""
    with Threads() as threads:
        parties = {name: threads.site(name) for name in SITES}
        parties["hub"] = threads.coordinator(**settings)
    return {name: str(party.exception()) for name, party in parties.items()}


def start(name, *arguments, program=PARTREE, popen=subprocess.Popen, **settings):
    """A party's process. What it prints goes to NAME.log."""
    role = "coordinator" if name == "hub" else "site"
    line = [*program, role, *arguments, "--agreement", AGREEMENT, "--key", f"{name}.key"]
    with Path(f"{name}.log").open("w") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        return popen(list(map(str, line)), **streams, **settings)


def printed_by(name):
    return Path(f"{name}.log").read_text()


def wait_for(jobs):
    """Their statuses, by name."""
    try:
        return {name: job.wait(DEADLINE) for name, job in jobs.items()}
    finally:
        for job in jobs.values():
            job.kill()


def expect_success(jobs):
    assert not any(wait_for(jobs).values()), "\n".join(map(printed_by, jobs))
