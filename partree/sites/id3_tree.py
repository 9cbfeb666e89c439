"""ID3 at a coordinator, from the sums of the sites' count tables."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Sizes, starts_of
from partree.data.bins import find_edges
from partree.data.keys import Keys, keys_of
from partree.data.schema import Schema
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.errors import InputError
from partree.kernels.arrays import Counts
from partree.kernels.multiway import DENSE, Choices, Table, choose_columns, empty_table
from partree.kernels.scoring import Scoring
from partree.sites.asking import Sites
from partree.sites.exact_tree import Edges
from partree.tree.splits import Splits, expand_runs

_MAX_CELLS = 2**28


def table_for(schema: Schema) -> Table:
    first_slots = starts_of([column.n_codes for column in schema.columns])
    if (cells := int(first_slots[-1]) * len(schema.target.classes)) > _MAX_CELLS:
        raise InputError(
            f"a count table of all columns' values by the classes has {cells:,} cells, and the "
            f"limit is {_MAX_CELLS:,}. Leave out columns with --ignore, or lower --bins"
        )
    return empty_table(first_slots.astype(np.int32), len(schema.target.classes))


class Chooser:
    """Chooses each node's column, and makes a branch for each value that the node has."""

    def __init__(self, schema: Schema, scoring: Scoring, criterion: str | None) -> None:
        self._table = table_for(schema)
        self._rule = (self._table, scoring, criterion == "gain-ratio")

    def choose(self, words: NDArray[np.int32], sizes: Sizes, totals: Counts) -> Decisions:
        """`words` has runs of these sizes, each with a packed table for every node."""
        most = int(np.minimum(totals.sum(axis=1), np.diff(self._table.first_slots).max()).sum())
        splits = Splits.leaves(len(totals))
        choices = Choices(splits.column, splits.n_codes, np.empty(most, np.int32))
        counts = np.empty((most, totals.shape[1]), np.int32)
        total = choose_columns(words, starts_of(sizes)[:-1], totals, *self._rule, choices, counts)
        branches = expand_runs(np.zeros(len(totals), np.int64), choices.n_codes).astype(np.int32)
        tests = splits.column, choices.n_codes, splits.cut, splits.missing_branch, choices.n_codes
        splits = Splits(*tests, choices.codes[:total].copy(), branches, splits.n_values)
        return Decisions(splits, counts[:total].copy())


def with_bins(sites: Sites, bins: int, agreed: Edges, may_split: bool) -> Schema:
    """The schema with each ordered column's edges. A tree that may not split finds none."""
    schema = sites.shard.schema
    ordered = [place for place, column in enumerate(schema.columns) if not column.is_categorical]
    free = np.array([place for place in ordered if place not in agreed and may_split], np.int64)

    def count(keys: Keys) -> Keys:
        return sites.count_up_to(free.repeat(keys.shape[1]), keys.ravel()).reshape(keys.shape)

    found = find_edges(count, len(free), bins) if len(free) else []
    edges = agreed | dict(zip(free.tolist(), map(tuple, found), strict=True))
    columns = list(schema.columns)
    for place in ordered:
        columns[place] = msgspec.structs.replace(columns[place], edges=edges.get(place, ()))
    return msgspec.structs.replace(schema, columns=tuple(columns))


class Id3Tree:
    """The level loop's strategy."""

    def __init__(self, sites: Sites, schema: Schema, chooser: Chooser) -> None:
        self._sites = sites
        self._chooser = chooser
        self._slots = [column.n_codes for column in schema.columns]
        binned = (
            (place, c.edges) for place, c in enumerate(schema.columns) if not c.is_categorical
        )
        sites.use_buckets({place: keys_of(np.array(edges, np.float64)) for place, edges in binned})

    def find_splits(self, frontier: Frontier) -> Decisions:
        decided = []
        for run, tables in self._sites.tables(frontier.counts, np.zeros(len(frontier), np.int64)):
            nodes = run.stop - run.start
            by_column = np.split(tables, nodes * starts_of(self._slots)[1:-1])
            marks = np.full((nodes, 1), DENSE, np.int32)
            words = np.hstack([marks, *(each.reshape(nodes, -1) for each in by_column)]).ravel()
            decided.append(
                self._chooser.choose(words, np.array([len(words)]), frontier.counts[run])
            )
        splits = Splits.join([each.splits for each in decided])
        return Decisions(splits, np.concatenate([each.child_counts for each in decided]))

    def apply_splits(self, descent: Descent) -> None:
        self._sites.descend(descent)
