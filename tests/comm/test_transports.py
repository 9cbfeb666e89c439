import io
import json

import numpy as np
import pytest

from partree.comm.communicator import Communicator
from partree.comm.star import Star
from partree.comm.transport import LoneProcess, Mesh


class SiteOnAList(Star):
    """All that a new kind of connection has to write."""

    def __init__(self):
        super().__init__(1, 3, "list", "north")
        self._audit, self.sent = io.BytesIO(), []

    def _send(self, items):
        self.sent.append(items.tolist())
        return 8 + items.nbytes

    def _receive(self, like):
        return [np.array([7], like.dtype)]

    def abort(self, message, status):
        raise SystemExit(status)

    def close(self):
        self.sent.clear()


@pytest.mark.parametrize("name", ["allreduce", "exscan", "gather", "exchange", "barrier", "abort"])
def test_a_transport_that_lacks_a_method_cannot_be_made(name):
    methods = {k: v for k, v in vars(LoneProcess).items() if k != name and k[0] != "_"}
    with pytest.raises(TypeError, match=name):
        type("Forgetful", (Mesh,), methods)(0, 2, "none")


def test_a_new_star_gets_the_meter_and_the_audit():
    site = SiteOnAList()
    comm = Communicator(site)
    meter = comm.new_meter()
    with comm.sending("counts", np.ndarray.tolist):
        comm.gather(np.array([3, 4]))
    assert comm.broadcast(np.array([0])).tolist() == [7]
    assert site.sent == [[3, 4]]
    assert meter.read().sent_to == [24, 0, 0]
    assert json.loads(site._audit.getvalue())["content"] == [3, 4]


def test_a_site_cannot_reach_the_other_sites():
    comm = Communicator(SiteOnAList())
    with pytest.raises(RuntimeError, match="only to the coordinator"):
        comm.allreduce(np.array([1]), "sum")


@pytest.mark.parametrize("operation", ["gather", "broadcast"])
def test_only_the_coordinator_is_a_root_among_sites(operation):
    comm = Communicator(SiteOnAList())
    with pytest.raises(RuntimeError, match="only to the coordinator"):
        getattr(comm, operation)(np.array([1]), root=2)


def test_add_up_is_refused_without_sites():
    with pytest.raises(RuntimeError, match="job of sites"):
        Communicator().add_up(np.array([1]))
