"""ID3 at a coordinator, from the sums of the sites' count tables.

`Chooser` picks the tests, and has two users. `Id3Tree` asks the questions of questions.py, whose
answers are dense so that they can be masked. mpi_id3/ sends tables that may be sparse.
kernels/multiway.py defines a table's slots and cells, and how it is packed.
"""

from dataclasses import replace

import msgspec
import numpy as np

from partree.comm.communicator import Sizes, starts_of
from partree.data.bins import find_edges
from partree.data.keys import Keys, keys_of
from partree.data.schema import Schema
from partree.engine.frontier import Decisions, Descent, Frontier
from partree.errors import InputError
from partree.kernels.arrays import Counts, Ints
from partree.kernels.multiway import DENSE, Choices, CountTable, choose_columns, empty_table
from partree.kernels.scoring import Scoring
from partree.sites.asking import Sites
from partree.sites.exact_tree import Edges
from partree.tree.splits import Splits, expand_runs

_MAX_CELLS = 2**28


def table_for(schema: Schema) -> CountTable:
    """Make room for one node's count table of all columns, or refuse if it is too large."""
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
        self._scoring = scoring
        self._by_ratio = criterion == "gain-ratio"

    def choose(self, packed: Ints, sizes: Sizes, totals: Counts) -> Decisions:
        """Decide the nodes whose class counts are `totals`.

        `packed` has a run of words from each sender, of these `sizes`, with a table for every node.
        """
        table, leaves = self._table, Splits.leaves(len(totals))
        most = int(np.minimum(totals.sum(axis=1), np.diff(table.first_slots).max()).sum())
        choices = Choices(leaves.column, leaves.n_codes, np.empty(most, np.int32))
        counts = np.empty((most, totals.shape[1]), np.int32)
        cursors = starts_of(sizes)[:-1]
        n_children = choose_columns(
            packed, cursors, totals, table, self._scoring, self._by_ratio, choices, counts
        )
        branches = expand_runs(np.zeros(len(totals), np.int64), choices.n_codes).astype(np.int32)
        splits = replace(
            leaves,
            column=choices.column,
            n_branches=choices.n_codes,
            n_codes=choices.n_codes,
            codes=choices.codes[:n_children].copy(),
            code_branches=branches,
        )
        return Decisions(splits, counts[:n_children].copy())


def with_bins(sites: Sites, bins: int, agreed: Edges, may_split: bool) -> Schema:
    """Return the schema with edges for each ordered column, found by asking the sites.

    Columns in `agreed` keep those edges. Unless the tree `may_split`, the sites would refuse the
    questions, so the other columns get no edges.
    """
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
    """The level loop's strategy. Only the coordinator runs it, and the sites answer."""

    def __init__(self, sites: Sites, schema: Schema, chooser: Chooser) -> None:
        self._sites = sites
        self._chooser = chooser
        self._first_slots = starts_of([column.n_codes for column in schema.columns])
        edges = {
            place: keys_of(np.array(column.edges, np.float64))
            for place, column in enumerate(schema.columns)
            if not column.is_categorical
        }
        sites.use_buckets(edges)

    def find_splits(self, frontier: Frontier) -> Decisions:
        decided = []
        no_shifts = np.zeros(len(frontier), np.int64)  # bins are never joined
        for run, tables in self._sites.tables(frontier.counts, no_shifts):
            # The answer is by column and then by node. Repack it as one sender's dense tables.
            nodes = run.stop - run.start
            by_column = np.split(tables, nodes * self._first_slots[1:-1])
            marks = np.full((nodes, 1), DENSE, np.int32)
            packed = np.hstack([marks, *(each.reshape(nodes, -1) for each in by_column)]).ravel()
            sizes = np.array([len(packed)])
            decided.append(self._chooser.choose(packed, sizes, frontier.counts[run]))
        splits = Splits.join([each.splits for each in decided])
        return Decisions(splits, np.concatenate([each.child_counts for each in decided]))

    def apply_splits(self, descent: Descent) -> None:
        self._sites.descend(descent)
