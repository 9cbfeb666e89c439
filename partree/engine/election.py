"""Reduce every rank's best candidates to one winner for each open node."""

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.engine.frontier import Decisions, Frontier
from partree.kernels.scoring import NO_COLUMN, Candidates
from partree.tree.splits import Splits

_NO_CLAIM = np.iinfo(np.int64).max

# The members of category subsets that were at some time a node's best split on this rank: each
# member's column, and a table of its (node, category code, branch).
SubsetMembers = tuple[NDArray[np.int32], NDArray[np.int32]]


def elect(
    best: Candidates, members: list[SubsetMembers], frontier: Frontier, comm: Communicator
) -> Decisions:
    """Collective. Choose each open node's split from all ranks' `best` candidates.

    The highest score wins, then the earlier column, then the lower rank. A sorted list is cut among
    the ranks in rank order, so within a column the lower rank has the lower cut.
    """
    top_score = comm.allreduce(best.score, "max")
    contends = (best.score == top_score) & (best.column != NO_COLUMN)
    # A claim packs column and rank, so that one minimum breaks both ties.
    claims = np.where(contends, best.column.astype(np.int64) * comm.size + comm.rank, _NO_CLAIM)
    winning_claims = comm.allreduce(claims, "min")
    won_here = contends & (claims == winning_claims)
    nodes = np.flatnonzero(winning_claims != _NO_CLAIM)
    columns, winners = np.divmod(winning_claims[nodes], comm.size)

    # Each winner tells all ranks the rest of its split. The records arrive in order of winner.
    classes, kind = frontier.counts.shape[1], frontier.counts.dtype
    record = np.dtype([("cut", "f8"), ("missing_branch", "i4"), ("left_counts", kind, (classes,))])
    own_records = np.empty(np.count_nonzero(won_here), record)
    for name in record.names or ():
        own_records[name] = getattr(best, name)[won_here]
    records = np.empty(len(nodes), record)
    records[np.argsort(winners, kind="stable")] = comm.allgather(own_records)[0]

    tests = Splits.leaves(len(frontier))
    tests.column[nodes] = columns
    tests.cut[nodes] = records["cut"]
    tests.missing_branch[nodes] = records["missing_branch"]
    subsets = np.empty((0, 3), np.int32)
    if np.isnan(records["cut"]).any():  # a split with no cut is a subset of categories
        own = [rows[won_here[rows[:, 0]] & (best.column[rows[:, 0]] == of)] for of, rows in members]
        subsets, _ = comm.allgather(np.concatenate([subsets, *own]))
    splits = Splits.binary(tests.column, tests.cut, tests.missing_branch, subsets)
    left = records["left_counts"]
    child_counts = np.stack([left, frontier.counts[nodes] - left], axis=1)
    return Decisions(splits, child_counts.reshape(-1, classes))
