"""Build the coarse tree: the nodes on which trees grown from resamples of a sample agree.

A coarse node's *voters* are the trees that agree with the path to it. The paper wants all to test
one column. Here at least half must, and the others drop out below that node, since a coarse split
that fails costs no more reading than one that was never tried. algorithm.py defines the other
words.
"""

import math
from collections import Counter, deque
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.data.schema import Schema
from partree.data.shard import Rows
from partree.engine.subtrees.builder import Batch, build_subtrees
from partree.engine.task import Limits, Task
from partree.kernels.arrays import Floats, Ints
from partree.kernels.boat import HELD, Coarse
from partree.kernels.depth_first import Nodes
from partree.kernels.scoring import LEFT, NO_COLUMN, RIGHT, Scoring
from partree.storage.budget import working_bytes
from partree.strategies.boat.values import score_cuts, value_counts

# The paper's sizes: 20 trees, each from a quarter as many rows as a sample of 200,000.
_SAMPLE_ROWS, _TREES, _RESAMPLE_SHARE = 200_000, 20, 4
_SEED = 1999_0601  # not a usual one, or a table drawn with the same would bias its sample
_MOST_DEPTH = 8
_LEAST_VOTERS = 0.2  # the coarse tree ends where a smaller share of the trees is left
_HEAVY = 1 / 256  # a value with this share of a node's rows has a bucket to itself
_LEAST_BUCKETS, _MOST_BUCKETS = 64, 2048  # for a numeric column
# A bucket's bound loosens with its rows. So where cuts score s below the best, a bucket gets about
# s / _CAUTION rows.
_CAUTION = 16


_Voters = list[tuple[Nodes, int]]  # each tree, and its node at this place in the coarse tree


class _CoarseTest(NamedTuple):
    """What the paper calls a coarse splitting criterion."""

    column: int
    edges: Floats  # the confidence interval's two ends, infinity and NaN. Or a category's codes
    branches: Ints  # LEFT, RIGHT or HELD, for the values up to each edge


def draw_sample(task: Task) -> Rows:
    """Collective. Draw a random sample of all rows, and give it to every rank."""
    shard, comm = task.shard, task.comm
    row_bytes = shard.row_bytes + working_bytes(len(shard.schema.columns)) / _RESAMPLE_SHARE
    size = min(_SAMPLE_ROWS, shard.store.room_for(row_bytes / 2), shard.total_rows // 4)
    random = np.random.default_rng([_SEED, comm.rank])
    parts = [
        rows.where(random.random(len(rows.labels)) < size / shard.total_rows).arrays
        for rows in shard.scan()
    ]
    return Rows.of([comm.allgather(np.concatenate(own))[0] for own in zip(*parts, strict=True)])


def coarse_tree(sample: Rows, task: Task) -> Coarse:
    """Build the coarse tree, breadth first, until its tally would outgrow the budget.

    Every rank builds the same one from the same sample, with no messages.
    """
    schema, trees = task.shard.schema, _bootstrap(sample, task)
    buckets_left = task.shard.store.room_for(3 * (28 + 4 * task.shard.n_classes)) if trees else 0
    columns: list[int] = []
    children: list[list[int]] = []
    edges: list[Floats] = []
    branches: list[Ints] = []
    # Each item has its parent's entry of `children`, its side there, its voters and its rows.
    waiting = deque([([-1], 0, [(tree, 0) for tree in trees], sample)] if trees else [])
    while waiting:
        siblings, side, voters, rows = waiting.popleft()
        voters = _majority(voters)
        if len(voters) < _LEAST_VOTERS * len(trees) or not len(rows.labels):
            continue
        test = _overlay(voters, rows, schema)
        own_edges = _bucket_edges(rows, test, schema, task.scoring)
        buckets_left -= sum(map(len, own_edges))
        if buckets_left < 0 and columns:
            break
        siblings[side] = len(columns)
        columns.append(test.column)
        children.append([-1, -1])
        edges += own_edges
        for column, own in enumerate(own_edges):
            is_tested = column == test.column
            branches.append(_branches(test, own) if is_tested else np.zeros(len(own), np.int32))
        taken = _branches(test, rows.columns[test.column])
        for side in (LEFT, RIGHT):
            below = [(tree, tree.first_child[node] + side) for tree, node in voters]
            own_rows = rows.where(_halved(taken, rows.columns[test.column]) == side)
            waiting.append((children[-1], side, below, own_rows))
    return Coarse(
        np.array(columns, np.int32),
        np.array(children, np.int32).reshape(-1, 2),
        starts_of(list(map(len, edges))),
        np.concatenate([np.empty(0), *edges]),
        np.concatenate([np.empty(0, np.int32), *branches]),
    )


def _bootstrap(sample: Rows, task: Task) -> list[Nodes]:
    """Grow a shallow tree from each resample, with the limits on rows scaled down to its size.

    Returns no trees if any resample's root cannot split.
    """
    size, limits = len(sample.labels) // _RESAMPLE_SHARE, task.limits
    depth = _MOST_DEPTH if limits.max_depth is None else min(limits.max_depth, _MOST_DEPTH)
    if size < 2 or depth < 1:
        return []
    share = size / task.shard.total_rows
    least_leaf = math.ceil(limits.min_samples_leaf * share)
    scaled = Limits(depth, math.ceil(limits.min_samples_split * share), least_leaf)
    scoring = task.scoring._replace(min_leaf=least_leaf)
    random, trees = np.random.default_rng(0), []
    for _ in range(_TREES):
        drawn = random.integers(len(sample.labels), size=size)
        labels = sample.labels[drawn]
        counts = np.bincount(labels, minlength=task.shard.n_classes).astype(np.int32)[np.newaxis]
        depths = np.zeros(1, np.int32)
        if not scaled.may_split(counts, depths)[0]:
            return []
        batch = Batch([column[drawn] for column in sample.columns], labels, None, counts, depths)
        trees.append(build_subtrees(batch, task.shard.schema, scoring, scaled))
    return trees


def _majority(voters: _Voters) -> _Voters:
    """Keep the voters that test the most common column, or none if they are fewer than half."""
    ((column, votes),) = Counter(tree.column[node] for tree, node in voters).most_common(1)
    if column == NO_COLUMN or 2 * votes < len(voters):
        return []
    return [(tree, node) for tree, node in voters if tree.column[node] == column]


def _overlay(voters: _Voters, rows: Rows, schema: Schema) -> _CoarseTest:
    """Merge the voters' tests of one column into a coarse test, which holds what they dispute."""
    column = int(voters[0][0].column[voters[0][1]])
    if schema.columns[column].is_categorical:
        # The paper wants one subset from all. Here the categories in dispute are held.
        votes = np.zeros((schema.columns[column].n_codes, 2), np.int32)
        for tree, node in voters:
            _, codes, sides = tree.members[tree.members[:, 0] == node].T
            votes[codes, sides] += 1
        branches = np.where(votes.max(axis=1) == len(voters), votes.argmax(axis=1), HELD)
        return _CoarseTest(
            column, np.arange(len(votes), dtype=np.float64), branches.astype(np.int32)
        )
    values = np.sort(rows.columns[column]).astype(np.float64)
    values = np.concatenate([[-np.inf], values[~np.isnan(values)], [np.inf]])
    places = values.searchsorted([tree.cut[node] for tree, node in voters], "right")
    # The interval is wider than the trees' cuts span, since verification must be able to bound the
    # cuts just outside it below the best.
    margin = np.ptp(places) // 2 + math.isqrt(len(values))
    low, high = values.take([places.min() - 1 - margin, places.max() + margin], mode="clip")
    edges = np.array([low, high, np.inf, np.nan])
    return _CoarseTest(column, edges, np.array([LEFT, HELD, RIGHT, HELD], np.int32))


def _branches(test: _CoarseTest, values: NDArray[np.generic]) -> Ints:
    """Return LEFT, RIGHT or HELD for each value."""
    return test.branches.take(test.edges.searchsorted(values))


def _halved(branches: Ints, values: NDArray[np.generic]) -> Ints:
    """Replace each HELD with a side, so that the sample can go on down: the lower half go left."""
    held = np.flatnonzero(branches == HELD)
    sides = branches.copy()
    sides[held[np.argsort(values[held])]] = np.arange(len(held)) >= len(held) / 2
    return sides


def _bucket_edges(rows: Rows, test: _CoarseTest, schema: Schema, scoring: Scoring) -> list[Floats]:
    """Choose the edges of a coarse node's buckets in each column, from the sample's `rows` there.

    A category has a bucket to itself. A numeric column's buckets are fine where a cut comes near
    the best score, and coarse elsewhere.
    """
    classes, tested = len(schema.target.classes), rows.columns[test.column]
    total = np.bincount(rows.labels, minlength=classes).astype(np.int32)
    sides = _halved(_branches(test, tested), tested)
    left = np.bincount(rows.labels[sides == LEFT], minlength=classes).astype(np.int32)
    best = score_cuts(left[np.newaxis], np.zeros_like(left), total, scoring, test.column)[0]
    curves = {}
    for index, column in enumerate(schema.columns):
        if not column.is_categorical:
            values, counts = value_counts(rows.columns[index], rows.labels, classes)
            up_to = counts.cumsum(axis=0, dtype=np.int32)
            missing = total - counts.sum(axis=0, dtype=np.int32)
            scores = score_cuts(up_to, missing, total, scoring, index)
            curves[index] = values, counts.sum(axis=1), scores
            best = scores.max(initial=best)

    edges = [np.arange(column.n_codes, dtype=np.float64) for column in schema.columns]
    for index, (values, sizes, scores) in curves.items():
        # The last value has no cut above it, so it takes the score of the one below.
        scores = np.where(scores > -np.inf, scores, np.roll(scores, 1))
        with np.errstate(invalid="ignore"):  # if no column has a cut
            shortfall = np.fmax((best - scores) / scoring.scale, 1)
        interval = test.edges[:2] if index == test.column else np.empty(0)
        edges[index] = _numeric_edges(values, sizes, shortfall, interval, len(rows.labels))
    return edges


def _numeric_edges(
    values: Floats, sizes: NDArray[np.integer], shortfall: Floats, interval: Floats, node_rows: int
) -> Floats:
    """Choose one numeric column's edges.

    The first three arrays are by distinct value: the value, its rows, and how far its cut scores
    below the best. `interval` is the confidence interval if the node tests this column, or empty.
    """
    # The share of a bucket that each value needs. Held values need none: they are scored exactly.
    needs = np.minimum(sizes * (_CAUTION / shortfall + _LEAST_BUCKETS / node_rows), 1)
    if len(interval):
        needs[(interval[0] < values) & (values <= interval[1])] = 0
    needs *= _MOST_BUCKETS / max(needs.sum(), _MOST_BUCKETS)
    ends_bucket = np.diff(np.floor(needs.cumsum()), prepend=0) > 0
    ends_bucket[:-1] |= needs[1:] == 1  # a value that needs a whole bucket ends the one before it
    heavy = values[sizes >= _HEAVY * node_rows]
    apart = [*heavy, *np.nextafter(heavy, -np.inf)]
    return np.unique([*values[ends_bucket], *apart, *interval, np.inf, np.nan])
