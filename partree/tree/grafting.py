"""Put subtrees in the places of a tree's leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.kernels.arrays import Places
from partree.tree.splits import Splits, expand_runs
from partree.tree.tree import Tree


class Subtrees(NamedTuple):
    """Several subtrees in one set of arrays. Node `roots[i]` is to replace the tree's `leaves[i]`.

    The nodes may be in any order, as long as siblings are side by side.
    """

    splits: Splits
    counts: NDArray[np.int32]
    first_child: NDArray[np.integer]
    roots: Places
    leaves: Places

    @classmethod
    def join(cls, parts: Sequence["Subtrees"]) -> "Subtrees":
        offsets = starts_of([len(each.counts) for each in parts]).tolist()
        return cls(
            Splits.join([each.splits for each in parts]),
            np.concatenate([each.counts for each in parts]),
            np.concatenate(
                [each.first_child + at for each, at in zip(parts, offsets, strict=False)]
            ),
            np.concatenate([each.roots + at for each, at in zip(parts, offsets, strict=False)]),
            np.concatenate([each.leaves for each in parts]),
        )

    def in_order_of(self, leaves: Places) -> "Subtrees":
        """Reorder `roots` to match `leaves`, which are these subtrees' own in another order."""
        roots = np.empty_like(self.roots)
        roots[np.argsort(leaves)] = self.roots[np.argsort(self.leaves)]
        return self._replace(roots=roots, leaves=leaves)


def subtrees_below(grown: Tree, top: Tree, leaves: Places) -> Subtrees:
    """Return the subtrees that `grown` has in the places of these leaves of `top`.

    `grown` must have grown from `top`.
    """
    places = np.zeros(len(top), np.int64)
    for level in top.levels[1:]:
        parents = top.parent[level]
        places[level] = grown.first_child[places[parents]] + np.r_[level] - top.first_child[parents]
    is_below = np.zeros(len(grown), bool)
    is_below[places[leaves]] = True
    for level in grown.levels[1:]:
        is_below[level] |= is_below[grown.parent[level]]
    nodes, numbers = np.flatnonzero(is_below), np.cumsum(is_below) - 1
    first_child = numbers.take(grown.first_child[nodes], mode="clip")
    roots = numbers[places[leaves]]
    return Subtrees(grown.splits.take(nodes), grown.counts[nodes], first_child, roots, leaves)


def graft(top: Tree, parts: Sequence[Subtrees]) -> tuple[Tree, Places]:
    """Replace leaves of `top` by the subtrees, and number all nodes breadth first.

    Return the whole tree, and the new number of each node of the parts, taken one after another.
    """
    offsets = starts_of([len(top), *(len(each.counts) for each in parts)])
    stand_in, links = np.arange(offsets[-1]), [top.first_child[:-1]]
    for part, offset in zip(parts, offsets[1:], strict=False):
        stand_in[part.leaves] = offset + part.roots
        links.append(offset + part.first_child)
    first_child = np.concatenate(links)
    splits = Splits.join([top.splits, *(each.splits for each in parts)])
    counts = np.concatenate([top.counts, *(each.counts for each in parts)])

    levels = [stand_in[:1]]
    while len(level := levels[-1]):
        levels.append(stand_in[expand_runs(first_child[level], splits.n_branches[level])])
    nodes = np.concatenate(levels)
    places = np.empty_like(stand_in)
    places[nodes] = np.arange(len(nodes))
    return Tree(splits.take(nodes), counts[nodes], np.zeros(len(nodes), bool)), places[len(top) :]
