"""Made-up results of `doctor`, for clusters that a test cannot have."""

from partree.comm.checks.links import Links, Speed
from partree.comm.checks.shared_folders import FolderView
from partree.comm.placement import Placement
from partree.lab.checkup import WORKING_FOLDER, Checkup, DataView, HostFacts

WITHIN = Speed(latency=10e-6, bandwidth=4e9)
BETWEEN = Speed(latency=200e-6, bandwidth=12e6)


def healthy_checkup(hosts, ranks_per_host=2):
    """`hosts` are names. Each rank has its own core. The dictionaries may be edited."""
    placements = [
        Placement(host, host, frozenset([core]), "Z80")
        for host in hosts
        for core in range(ranks_per_host)
    ]
    versions = {"partree": "1.0", "Python": "3.11", "numpy": "2.0", "MPI": "MPICH 4"}
    facts = {
        host: HostFacts(
            dict(versions), {"a.csv": DataView(1, "same")}, {WORKING_FOLDER: FolderView(0, None)}
        )
        for host in hosts
    }
    within = dict.fromkeys(hosts, WITHIN) if ranks_per_host > 1 else {}
    between = dict.fromkeys(hosts, BETWEEN) if len(hosts) > 1 else {}
    return Checkup(placements, facts, Links(within, between))
