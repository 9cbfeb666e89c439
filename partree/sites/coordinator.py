"""The coordinator: it adds up the sites' count tables, chooses, and alone declares leaves."""

from dataclasses import replace

import numpy as np

from partree.comm.communicator import Communicator, starts_of
from partree.data.schema import Schema
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.kernels.multiway import Choices, choose_columns
from partree.kernels.scoring import Scoring
from partree.sites import messages
from partree.sites.site import Site
from partree.tree.splits import Splits, expand_runs


class Coordinator:
    """The level loop's strategy on rank 0, while the other ranks are in `Site.serve`."""

    def __init__(
        self, own_site: Site, schema: Schema, scoring: Scoring, by_ratio: bool, comm: Communicator
    ) -> None:
        self._own_site = own_site
        self._table = messages.table_for(schema)
        self._scoring = scoring
        self._by_ratio = by_ratio
        self._comm = comm

    def find_splits(self, frontier: Frontier) -> Decisions:
        words, sizes = self._own_site.send_tables()
        most = int(np.minimum(frontier.rows, np.diff(self._table.first_slots).max()).sum())
        splits = Splits.leaves(len(frontier))
        choices = Choices(splits.column, splits.n_codes, np.empty(most, np.int32))
        counts = np.empty((most, frontier.counts.shape[1]), np.int32)
        rule = (self._table, self._scoring, self._by_ratio)
        total = choose_columns(
            words, starts_of(sizes)[:-1], frontier.counts, *rule, choices, counts
        )
        branches = expand_runs(np.zeros(len(frontier), np.int64), choices.n_codes).astype(np.int32)
        splits = replace(
            splits,
            n_branches=choices.n_codes,
            codes=choices.codes[:total].copy(),
            code_branches=branches,
        )
        return Decisions(splits, counts[:total].copy())

    def apply_splits(self, descent: Descent) -> None:
        splits, is_open = descent.splits, descent.child_slots >= 0
        parents = np.repeat(np.arange(len(splits)), splits.n_branches)
        n_open = np.bincount(parents[is_open], minlength=len(splits)).astype(np.int32)
        words = messages.pack_choices(Choices(splits.column, n_open, splits.codes[is_open]))
        self._own_site.follow(self._comm.broadcast(words))
