"""The coordinator: it adds up the sites' count tables, chooses, and alone declares leaves."""

import numpy as np

from partree.comm.communicator import Communicator
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.kernels.multiway import Choices
from partree.sites.id3_tree import Chooser
from partree.sites.mpi_id3 import messages
from partree.sites.mpi_id3.site import Site


class Coordinator:
    """The level loop's strategy on rank 0, while the other ranks are in `Site.serve`."""

    def __init__(self, own_site: Site, chooser: Chooser, comm: Communicator) -> None:
        self._own_site = own_site
        self._chooser = chooser
        self._comm = comm

    def find_splits(self, frontier: Frontier) -> Decisions:
        return self._chooser.choose(*self._own_site.send_tables(), frontier.counts)

    def apply_splits(self, descent: Descent) -> None:
        splits, is_open = descent.splits, descent.child_numbers >= 0
        parents = np.repeat(np.arange(len(splits)), splits.n_branches)
        n_open = np.bincount(parents[is_open], minlength=len(splits)).astype(np.int32)
        # Sites hear only of the branches that stay open, and drop the other rows.
        words = messages.pack_choices(Choices(splits.column, n_open, splits.codes[is_open]))
        self._own_site.follow(self._comm.broadcast(words))
