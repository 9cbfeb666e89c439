"""Keep the MPI jobs of tests and benchmarks on shared memory and loopback."""

import os
import sys


def confine_mpi():
    loopback = "lo" if sys.platform == "linux" else "lo0"
    for name in ("HYDRA_IFACE", "UCX_NET_DEVICES", "FI_TCP_IFACE"):
        os.environ.setdefault(name, loopback)
    os.environ.setdefault("OMPI_MCA_btl", "^tcp")
