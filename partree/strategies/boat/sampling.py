"""The coarse tree: the nodes on which trees grown from resamples of a sample agree.

The paper wants all to test one column. Here most of them do, and the others drop out below that
node, since a coarse split that fails costs no more reading than one that was never tried.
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
_LEAST_VOTERS = 0.2  # of the trees
_HEAVY = 1 / 256  # a value with this share of a node's rows has a bucket to itself
_LEAST_BUCKETS, _MOST_BUCKETS = 64, 2048  # for a numeric column
_CAUTION = 16  # a bucket has this many times fewer rows than its cuts' scores fall short by


Voters = list[tuple[Nodes, int]]  # trees, each with its node


class _Criterion(NamedTuple):
    column: int
    edges: Floats  # a numeric column's confidence interval, or a categorical one's codes
    branches: Ints  # for the buckets that those edges make


def draw_sample(task: Task) -> Rows:
    """Collective. Every rank gets it."""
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
    """The same on every rank, with no messages. It stops before its tally outgrows the budget."""
    schema, trees = task.shard.schema, _bootstrap(sample, task)
    buckets_left = task.shard.store.room_for(3 * (28 + 4 * task.shard.n_classes)) if trees else 0
    columns: list[int] = []
    children: list[list[int]] = []
    edges: list[Floats] = []
    branches: list[Ints] = []
    waiting = deque([([-1], 0, [(tree, 0) for tree in trees], sample)] if trees else [])
    while waiting:
        siblings, side, voters, rows = waiting.popleft()
        voters = _majority(voters)
        if len(voters) < _LEAST_VOTERS * len(trees) or not len(rows.labels):
            continue
        criterion = _overlay(voters, rows, schema)
        own_edges = _bucket_edges(rows, criterion, schema, task.scoring)
        buckets_left -= sum(map(len, own_edges))
        if buckets_left < 0 and columns:
            break
        siblings[side] = len(columns)
        columns.append(criterion.column)
        children.append([-1, -1])
        edges += own_edges
        for column, own in enumerate(own_edges):
            is_tested = column == criterion.column
            branches.append(
                _branches(criterion, own) if is_tested else np.zeros(len(own), np.int32)
            )
        taken = _branches(criterion, rows.columns[criterion.column])
        for side in (LEFT, RIGHT):
            below = [(tree, tree.first_child[node] + side) for tree, node in voters]
            own_rows = rows.where(_halved(taken, rows.columns[criterion.column]) == side)
            waiting.append((children[-1], side, below, own_rows))
    return Coarse(
        np.array(columns, np.int32),
        np.array(children, np.int32).reshape(-1, 2),
        starts_of(list(map(len, edges))),
        np.concatenate([np.empty(0), *edges]),
        np.concatenate([np.empty(0, np.int32), *branches]),
    )


def _bootstrap(sample: Rows, task: Task) -> list[Nodes]:
    size, limits, trees = len(sample.labels) // _RESAMPLE_SHARE, task.limits, []
    share, random = size / task.shard.total_rows, np.random.default_rng(0)
    depth = min(_MOST_DEPTH, _MOST_DEPTH if limits.max_depth is None else limits.max_depth)
    least_leaf = math.ceil(limits.min_samples_leaf * share)
    scaled = Limits(depth, math.ceil(limits.min_samples_split * share), least_leaf)
    scoring = task.scoring._replace(min_leaf=least_leaf)
    for _ in range(_TREES * (size > 1 and depth > 0)):
        drawn = random.integers(len(sample.labels), size=size)
        labels = sample.labels[drawn]
        counts = np.bincount(labels, minlength=task.shard.n_classes).astype(np.int32)[np.newaxis]
        depths = np.zeros(1, np.int32)
        if not scaled.may_split(counts, depths)[0]:
            return []
        batch = Batch([column[drawn] for column in sample.columns], labels, None, counts, depths)
        trees.append(build_subtrees(batch, task.shard.schema, scoring, scaled))
    return trees


def _majority(voters: Voters) -> Voters:
    """Those that test the most common column, if they are at least half."""
    ((column, votes),) = Counter(tree.column[node] for tree, node in voters).most_common(1)
    if column == NO_COLUMN or 2 * votes < len(voters):
        return []
    return [(tree, node) for tree, node in voters if tree.column[node] == column]


def _overlay(voters: Voters, rows: Rows, schema: Schema) -> _Criterion:
    column = int(voters[0][0].column[voters[0][1]])
    if schema.columns[column].is_categorical:
        # The paper wants one subset from all. Here the categories in dispute are held.
        votes = np.zeros((schema.columns[column].n_codes, 2), np.int32)
        for tree, node in voters:
            _, codes, sides = tree.members[tree.members[:, 0] == node].T
            votes[codes, sides] += 1
        branches = np.where(votes.max(axis=1) == len(voters), votes.argmax(axis=1), HELD)
        return _Criterion(
            column, np.arange(len(votes), dtype=np.float64), branches.astype(np.int32)
        )
    values = np.sort(rows.columns[column]).astype(np.float64)
    values = np.concatenate([[-np.inf], values[~np.isnan(values)], [np.inf]])
    places = values.searchsorted([tree.cut[node] for tree, node in voters], "right")
    # Wider than the trees' cuts span, since cuts just outside must be bounded below the best.
    margin = np.ptp(places) // 2 + math.isqrt(len(values))
    low, high = values.take([places.min() - 1 - margin, places.max() + margin], mode="clip")
    edges = np.array([low, high, np.inf, np.nan])
    return _Criterion(column, edges, np.array([LEFT, HELD, RIGHT, HELD], np.int32))


def _branches(criterion: _Criterion, values: NDArray[np.generic]) -> Ints:
    return criterion.branches.take(criterion.edges.searchsorted(values))


def _halved(branches: Ints, values: NDArray[np.generic]) -> Ints:
    """For the sample's own way down: the lower half of the held rows go left."""
    held = np.flatnonzero(branches == HELD)
    sides = branches.copy()
    sides[held[np.argsort(values[held])]] = np.arange(len(held)) >= len(held) / 2
    return sides


def _bucket_edges(
    rows: Rows, criterion: _Criterion, schema: Schema, scoring: Scoring
) -> list[Floats]:
    """By column. Buckets are fine where a cut comes near the best score, and coarse elsewhere."""
    classes = len(schema.target.classes)
    total = np.bincount(rows.labels, minlength=classes).astype(np.int32)
    sides = _halved(
        _branches(criterion, rows.columns[criterion.column]), rows.columns[criterion.column]
    )
    left = np.bincount(rows.labels[sides == LEFT], minlength=classes).astype(np.int32)
    best = score_cuts(left[np.newaxis], 0 * left, total, scoring, criterion.column)[0]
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
        # In buckets for each value. One that needs a bucket to itself ends the one before it too.
        needs = np.minimum(sizes * (_CAUTION / shortfall + _LEAST_BUCKETS / len(rows.labels)), 1)
        interval = criterion.edges[: 2 * (index == criterion.column)]
        if len(interval):
            needs[(interval[0] < values) & (values <= interval[1])] = 0
        needs *= _MOST_BUCKETS / max(needs.sum(), _MOST_BUCKETS)
        ends_bucket = np.diff(np.floor(needs.cumsum()), prepend=0) > 0
        ends_bucket[:-1] |= needs[1:] == 1
        heavy = values[sizes >= _HEAVY * len(rows.labels)]
        apart = [*heavy, *np.nextafter(heavy, -np.inf)]
        edges[index] = np.unique([*values[ends_bucket], *apart, *interval, np.inf, np.nan])
    return edges
