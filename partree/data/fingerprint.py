"""Tell whether two runs have the same rows."""

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.kernels.fingerprint import sum_row_digests

MODULUS = 2**64


def fingerprint(shard: Shard, comm: Communicator) -> int:
    """Collective. Those of two tables with one schema add up to that of both, by MODULUS."""
    own, step = 0, shard.store.block_length(16 * len(shard.schema.columns))
    for rows in shard.scan(step):
        own += sum_row_digests(rows.as_table(), rows.labels)
    return sum(comm.allgather(np.array([own % MODULUS], np.uint64))[0].tolist()) % MODULUS
