import numpy as np
import pytest

from partree.comm.communicator import Communicator
from partree.comm.mpi import MAX_MESSAGE_BYTES, MpiMesh
from partree.errors import InputError

pytestmark = pytest.mark.mpi


@pytest.fixture(params=[MAX_MESSAGE_BYTES, 24], ids=["whole", "cut into 24 bytes"])
def comm(world, request):
    communicator = Communicator(MpiMesh(world, max_message_bytes=request.param))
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
