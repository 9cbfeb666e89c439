"""Tell whether two runs have the same rows."""

import numpy as np

from partree.comm.communicator import Communicator
from partree.data.shard import Shard
from partree.data.targets.rounding import amounts_table
from partree.kernels.fingerprint import sum_row_digests

MODULUS = 2**64


def fingerprint(shard: Shard, comm: Communicator, in_order: bool = False) -> int:
    """Collective. Return a 64-bit digest of all ranks' rows.

    It depends on the order of the rows only if `in_order`. Otherwise the fingerprints of two tables
    with one schema add up to that of both together, modulo MODULUS.
    """
    own, step = 0, shard.store.block_length(16 * len(shard.schema.columns))
    for row_numbers, rows in shard.numbered(step):
        if in_order:
            rows = rows._replace(columns=[*rows.columns, row_numbers])
        table, labels = rows.as_table(), rows.labels
        if shard.rounding:  # in halves, since a double cannot hold a whole amount
            table = np.hstack([table, amounts_table(labels).view(np.int32)])
            labels = np.full(len(table), shard.rounding.values.exponent, np.int32)
        own += sum_row_digests(table, labels)
    return sum(comm.allgather(np.array([own % MODULUS], np.uint64))[0].tolist()) % MODULUS
