import os

import numpy as np
import pytest
from mpi4py import MPI

import partree
from partree.comm.communicator import Communicator
from partree.comm.mpi import MAX_MESSAGE_BYTES, MpiMesh
from partree.errors import InputError
from tests.tables import large_mixed

pytestmark = pytest.mark.mpi


@pytest.fixture(params=[True, False], ids=["by MPI's collectives", "in batches"])
def may_spin(request):
    return request.param


# At 100 bytes, some parts of an all-to-all are short enough for the collective and others are not.
@pytest.fixture(params=[MAX_MESSAGE_BYTES, 100, 24], ids=["whole", "cut at 100", "cut at 24"])
def comm(world, request, may_spin):
    mesh = MpiMesh(world, max_message_bytes=request.param)
    mesh.may_spin = may_spin
    communicator = Communicator(mesh)
    communicator.new_meter()
    yield communicator
    reading = communicator.meter.read()
    sent_to = np.array(world.allgather(reading.sent_to))
    assert sent_to[:, world.rank].sum() == sum(entry.bytes_received for entry in reading.traffic)
    assert sent_to.trace() == 0
    communicator.close()


def sent(comm):
    return sum(entry.bytes_sent for entry in comm.meter.read().traffic)


def part_of(rank):
    """Rank 0's is empty."""
    return np.arange(rank * 10, dtype=np.int32).reshape(-1, 2) + rank


@pytest.mark.parametrize(("name", "reduce"), [("sum", np.sum), ("min", np.min), ("max", np.max)])
def test_allreduce(comm, name, reduce):
    inputs = np.random.default_rng(0).integers(99, size=(comm.size, 60, 2))
    np.testing.assert_array_equal(comm.allreduce(inputs[comm.rank], name), reduce(inputs, axis=0))
    assert sent(comm) == 2 * 960 * (comm.size - 1) // comm.size


def test_exscan(comm):
    result = comm.exscan(np.full(20, comm.rank + 1), "sum")
    assert result.tolist() == [sum(range(comm.rank + 1))] * (20 if comm.rank else 0)
    assert sent(comm) == (160 if comm.rank < comm.size - 1 else 0)


def test_broadcast(comm):
    np.testing.assert_array_equal(comm.broadcast(part_of(comm.rank), root=1), part_of(1))
    assert sent(comm) == ((comm.size - 1) * (8 + 40) if comm.rank == 1 else 0)


def test_allgather(comm):
    joined, sizes = comm.allgather(part_of(comm.rank))
    np.testing.assert_array_equal(joined, np.concatenate(list(map(part_of, range(comm.size)))))
    assert sizes.tolist() == [5 * rank for rank in range(comm.size)]
    assert sent(comm) == (comm.size - 1) * (8 + 40 * comm.rank)


def test_gather(comm):
    joined, _ = comm.gather(part_of(comm.rank))
    ranks = range(comm.size if comm.rank == 0 else 1)
    np.testing.assert_array_equal(joined, np.concatenate(list(map(part_of, ranks))))
    assert sent(comm) == (8 + 40 * comm.rank if comm.rank else 0)


@pytest.mark.parametrize("operation", ["alltoall", "send_batches"])
def test_exchanges(comm, operation):
    sizes = np.random.default_rng(1).integers(9, size=(comm.size, comm.size))
    own = sizes[comm.rank]
    parts = np.repeat(100 * comm.rank + np.arange(comm.size), own)
    received, incoming = getattr(comm, operation)(parts, own)
    np.testing.assert_array_equal(incoming, sizes[:, comm.rank])
    expected = np.repeat(100 * np.arange(comm.size) + comm.rank, incoming)
    np.testing.assert_array_equal(received, expected)
    assert sent(comm) == 8 * (own.sum() - own[comm.rank] + comm.size - 1)


def test_one_ranks_input_error_reaches_all(comm):
    def complain_on_the_last_rank():
        with comm.sharing_input_errors():
            if comm.rank == comm.size - 1:
                raise InputError("the last rank's complaint")

    with pytest.raises(InputError, match="the last rank's complaint"):
        complain_on_the_last_rank()


class Spied(MPI.Intracomm):
    """Notes the calls that move a list's entries. Dup keeps the class."""

    calls = set()  # noqa: RUF012

    def __getattribute__(self, name):
        if name in ("Allgatherv", "Alltoallv", "Isend"):
            Spied.calls.add(name)
        return super().__getattribute__(name)


@pytest.mark.parametrize(
    ("algorithm", "phase", "expected"),
    [
        ("sprint", "apply", "Allgatherv"),
        ("sliq-r", "apply", "Allgatherv"),
        ("sliq-d", "lookup", "Isend"),
        ("scalparc", "lookup", "Alltoallv"),
    ],
)
def test_a_papers_step_is_the_mpi_call_that_it_names(
    world, monkeypatch, algorithm, phase, expected
):
    by_phase, book = {}, MpiMesh._book

    def noting(mesh, *arguments):
        by_phase.setdefault(mesh.meter.current[0], set()).update(Spied.calls)
        Spied.calls.clear()
        book(mesh, *arguments)

    monkeypatch.setattr(MpiMesh, "_book", noting)
    monkeypatch.setattr("partree.comm.mpi.is_oversubscribed", lambda _: False)
    table = {name: large_mixed(500, classes=2)[name] for name in ("narrow", "wide", "class")}
    partree.train(table, "class", comm=Spied(world), algorithm=algorithm, max_depth=2, prune="none")
    assert by_phase[phase] == {expected}


def test_ranks_spin_only_on_cores_of_their_own(world):
    mesh = MpiMesh(world)
    cores = set().union(*world.allgather(os.sched_getaffinity(0)))
    assert mesh.may_spin == (world.size <= len(cores))
    mesh.close()
