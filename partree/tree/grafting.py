"""Put subtrees in the places of a tree's leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.tree.splits import Splits, expand_runs
from partree.tree.tree import Tree

Places = NDArray[np.int64]


class Forest(NamedTuple):
    """Nodes in any order, with siblings side by side. `roots[i]` is to replace `leaves[i]`."""

    splits: Splits
    counts: NDArray[np.int32]
    first_child: NDArray[np.integer]
    roots: Places
    leaves: Places


def graft(top: Tree, forests: Sequence[Forest]) -> tuple[Tree, Places]:
    """The whole tree, and the place in it of each of the forests' nodes, one after another."""
    offsets = starts_of([len(top), *(len(each.counts) for each in forests)])
    stand_in, links = np.arange(offsets[-1]), [top.first_child[:-1]]
    for forest, offset in zip(forests, offsets[1:], strict=False):
        stand_in[forest.leaves] = offset + forest.roots
        links.append(offset + forest.first_child)
    first_child = np.concatenate(links)
    splits = Splits.join([top.splits, *(each.splits for each in forests)])
    counts = np.concatenate([top.counts, *(each.counts for each in forests)])

    levels = [stand_in[:1]]
    while len(level := levels[-1]):
        levels.append(stand_in[expand_runs(first_child[level], splits.n_branches[level])])
    nodes = np.concatenate(levels)
    places = np.empty_like(stand_in)
    places[nodes] = np.arange(len(nodes))
    return Tree(splits.take(nodes), counts[nodes], np.zeros(len(nodes), bool)), places[len(top) :]
