"""Sites under an agreement, behind a firewall that lets them reach only the coordinator's port."""

import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from launch.hosts import LOCAL
from tests.databases import into_sqlite
from tests.hosts.jobs import read_report, run_on
from tests.sites.jobs import saved
from tests.sites.parties import agree, expect_success, printed_by, start, wait_for, wait_until

pytestmark = pytest.mark.thorough
ROOT = Path(__file__).parents[2]
PORT = 7411
FORMATS = ("csv", "parquet", "sqlite", "postgresql")
# Under with-postgres: load a file into the host's own server, and be the site of that table.
FROM_POSTGRES = """
import os, sys, pyarrow.parquet
from partree.cli import main
from tests.databases import into_postgres
sys.argv[2] = into_postgres(os.environ["PARTREE_POSTGRES"], pyarrow.parquet.read_table(sys.argv[2]))
main()
"""
REAL = {
    "census": ("census-income/train.parquet", "class", {"max_depth": 8}),
    "california": ("regression/california.parquet", "median_house_value", {"task": "regression"}),
    "id3": ("census-income/train.parquet", "class", {"algorithm": "id3", "max_depth": 4}),
}


def behind_a_firewall(start_hosts, sites):
    hosts = start_hosts(1 + sites, env={"PYTHONPATH": str(ROOT)})
    hub, *others = hosts
    hosts.allow_only([(each, hub, PORT) for each in others])
    return hosts, hub, {f"site{number}": each for number, each in enumerate(others, 1)}


def start_site(name, host, rows, kind, *flags):
    """Only its own host has the rows."""
    begin, file = partial(start, name, popen=host.popen), LOCAL / f"rows.{kind}"
    if kind == "sqlite":
        into_sqlite("staged.db", rows)
        shutil.move("staged.db", host.path(file))
        return begin(f"sqlite:///{file}#loans", *flags)
    saved(rows, str(host.path(file)))
    if kind == "postgresql":
        program = [ROOT / ".ci/with-postgres", sys.executable, "-c", FROM_POSTGRES]
        return begin(file, *flags, program=program)
    return begin(file, *flags)


def start_run(hub, sites, table, *flags, first_format=0):
    """Each site has half as many rows as the next."""
    ends = [0, *(len(table) >> np.arange(len(sites)))[::-1].tolist()]
    jobs = {"hub": start("hub", *flags, popen=hub.popen)}
    for place, (name, host) in enumerate(sites.items()):
        kind = FORMATS[(first_format + place) % len(FORMATS)]
        jobs[name] = start_site(name, host, table[ends[place] : ends[place + 1]], kind)
    return jobs


@pytest.mark.usefixtures("postgres")
@pytest.mark.parametrize("count", [3, 7])
@pytest.mark.parametrize("case", REAL)
def test_uneven_sites_grow_the_tree_of_the_pooled_rows(start_hosts, public_data, case, count):
    path, target, options = REAL[case]
    table = pq.read_table(public_data / path)
    table = table.drop_columns({"instance_weight"} & set(table.column_names))
    options = {"max_depth": 10} | options
    _, hub, sites = behind_a_firewall(start_hosts, count)
    flags = [word for k, value in options.items() for word in (f"--{k.replace('_', '-')}", value)]
    sample = saved(table, "pooled.parquet")
    agree(sample, *flags, sites=sites, target=target, address=f"{hub.name}:{PORT}")
    expect_success(start_run(hub, sites, table, first_format=list(REAL).index(case)))
    assert partree.load("model.json").hash == partree.train(sample, target, **options).hash


def test_a_capture_holds_no_name(start_hosts, table):
    if not shutil.which("tcpdump"):
        pytest.skip("the capture needs tcpdump")
    columns = {f"column-{name}": table[name] for name in table.column_names}
    for name in ("column-word", "column-class"):
        columns[name] = pa.array([f"value-{each}" for each in columns[name].to_pylist()])
    table, (_, hub, sites) = pa.table(columns), behind_a_firewall(start_hosts, 3)
    sample, address = saved(table, "pooled.parquet"), f"{hub.name}:{PORT}"
    agree(sample, sites=sites, target="column-class", address=address)
    command = ["tcpdump", "-i", "eth0", "-Z", "root", "-B", 65536, "-U", "--immediate-mode"]
    capture = hub.popen([*command, "-w", "link.pcap"], stderr=subprocess.PIPE, text=True)
    assert "listening" in capture.stderr.readline()

    expect_success(start_run(hub, sites, table, "--report", "run.json"))
    # As a control, a name that does cross the link in the clear must be found.
    listen = f"import socket; socket.create_server(('', {PORT})).accept()[0].recv(99)"
    server = hub.popen([sys.executable, "-c", listen])
    tell = f"until echo the-control >/dev/tcp/{hub.name}/{PORT}; do sleep 0.1; done"
    run_on(sites["site1"], "bash", "-c", tell)
    server.wait()
    wait_until(lambda: b"the-control" in Path("link.pcap").read_bytes())
    capture.send_signal(signal.SIGINT)
    assert "\n0 packets dropped by kernel" in capture.communicate()[1]

    packets = Path("link.pcap").read_bytes()
    assert len(packets) > read_report()["communication"]["bytes"]
    for text in ("column-", "value-", "site1", "Count"):
        assert text.encode() not in packets


def test_a_cut_link_ends_every_party(start_hosts, table):
    hosts, hub, sites = behind_a_firewall(start_hosts, 3)
    agree(saved(table, "pooled.parquet"), sites=sites, address=f"{hub.name}:{PORT}")
    jobs = {"hub": start("hub", "--timeout", 15, popen=hub.popen)}
    jobs["site1"] = start_site("site1", sites["site1"], table, "csv", "--timeout", 5)
    wait_until(lambda: "site1 has connected" in printed_by("hub"))
    hosts.cut(sites["site1"])
    jobs |= {name: start_site(name, sites[name], table, "csv") for name in ("site2", "site3")}
    assert set(wait_for(jobs).values()) == {1}
    assert "nothing from the coordinator" in printed_by("site1")
    assert all("nothing from site1" in printed_by(name) for name in ("hub", "site2", "site3"))
    assert not Path("model.json").exists()
