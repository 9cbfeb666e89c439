"""Find each column's best split of one node, which tells why the tree chose the one that it did.

For each column, a *stump* (a tree of one split) is grown from that column alone, on the rows that
reach the node. So the splits come from the code that training uses.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from partree.api.learning import grow_tree
from partree.comm.communicator import Communicator
from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.new_rows.features import Features
from partree.data.pooling import RanksPool
from partree.data.schema import Schema
from partree.data.shard import ALL_IN_ONE_NODE, Shard
from partree.data.targets.observations import Observations
from partree.data.targets.rounding import agree_on_rounding
from partree.engine.task import Task
from partree.engine.weighing import attribute_costs
from partree.errors import InputError
from partree.export.conditions import condition_of
from partree.kernels.code_lengths import MOST_FREE_CATEGORIES
from partree.options import Options
from partree.pruning.likelihood import prune_likelihood
from partree.storage.store import Store
from partree.strategies import algorithm_named
from partree.strategies.classics.c45 import search_root
from partree.tree.importance import impurities
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree

Json = dict[str, Any]

_TIE = 1e-12  # scores tie if they differ by less than this share of the node's impurity


class _Rows(NamedTuple):
    values: NDArray[np.float64]  # (columns, rows)
    observed: Observations


def competing_splits(
    tree: Tree, schema: Schema, options: Options, node: int, batches: Iterable[Features]
) -> list[Json]:
    """Return each column's best split of `node`, with the best first.

    `batches` must have all the schema's columns, and the target.
    """
    if tree.rules:
        raise InputError("this model is a rule set, which has no nodes")
    if not 0 <= node < len(tree):
        raise InputError(f"there is no node {node}: the tree's are 0 to {len(tree) - 1:,}")
    rows = _rows_at(node, tree, schema, batches)
    one_split, costs = _for_one_split(options, tree, schema), attribute_costs(options, schema)
    found = []
    for place, task in enumerate(_tasks_by_column(rows, schema, one_split)):
        stump = grow_tree(task).tree
        assert stump is not None
        if len(stump) > 1:
            stump = replace(stump, splits=replace(stump.splits, column=stump.splits.column.copy()))
            stump.splits.column[0] = place
            found.append(_described(stump, schema, task, costs[place]))
            found[-1]["barred"] = _is_barred(stump, tree, node, schema, options)
            found[-1]["chosen"] = bool(tree.splits.column[node] == place)
    return _ranked(found)


def _rows_at(node: int, tree: Tree, schema: Schema, batches: Iterable[Features]) -> _Rows:
    """Collect the rows that pass through `node`, but for those whose class the model lacks."""
    predictor, target = Predictor(tree, schema), schema.target
    is_below = np.arange(len(tree)) == node
    for level in tree.levels[1:]:
        is_below[level] |= is_below[tree.parent[level]]
    parts = []
    for batch in batches:
        is_kept = is_below[predictor.nodes(batch.values[tree.tested])]
        targets: Any = batch.numbers
        if batch.labels is not None:
            targets = Codebook(target.classes).encode(batch.labels)
            is_kept &= (targets != UNSEEN) & (targets < len(target.classes))
        weights = np.ones(len(targets)) if batch.weights is None else batch.weights
        parts.append([each.compress(is_kept, axis=-1) for each in (batch.values, targets, weights)])
    if not sum(len(weights) for *_, weights in parts):
        raise InputError(f"no row with one of the model's targets reaches node {node}")
    values, targets, weights = (np.concatenate(each, axis=-1) for each in zip(*parts, strict=True))
    if target.exposure is not None:  # the targets are rates, and the weights have the exposure
        return _Rows(values, Observations(targets * weights, None, weights))
    return _Rows(values, Observations(targets, weights if target.weight else None, None))


def _for_one_split(options: Options, tree: Tree, schema: Schema) -> Options:
    """Return the options of a stump: the tree's criterion and least leaf size, with no pruning."""
    weights = None
    if tree.class_weights is not None:  # "balanced" would be reckoned anew, from this node's rows
        weights = tuple(zip(schema.target.classes, tree.class_weights.tolist(), strict=True))
    is_binary = algorithm_named(options.algorithm).family is algorithm_named("auto").family
    return Options(
        target=options.target,
        algorithm="auto" if is_binary else options.algorithm,
        task=options.task,
        weight=options.weight if options.exposure is UNSET else UNSET,
        exposure=options.exposure,
        criterion=options.criterion,
        bins=options.bins,
        prune="none",
        max_depth=1,
        min_samples_split=2,
        min_samples_leaf=options.min_samples_leaf,
        class_weight=weights,
    )


def _tasks_by_column(rows: _Rows, schema: Schema, options: Options) -> Iterable[Task]:
    """Yield a task for each column, whose table has only that column and the target."""
    alone, target, size = Communicator(), schema.target, rows.values.shape[1]
    target = msgspec.structs.replace(target, weight=options.weight or None)
    rounding = agree_on_rounding(lambda: [rows.observed], target, size, RanksPool(alone))
    labels = rounding.amounts(rows.observed) if rounding else rows.observed.targets
    assert labels is not None
    for column, cells in zip(schema.columns, rows.values, strict=True):
        if column.is_categorical:  # a category that training lacked counts as missing
            cells = np.where(cells == UNSEEN, column.missing_code, cells).astype(np.int32)
        store = Store()
        blocks, first_rows = [store.keep(cells, labels, ALL_IN_ONE_NODE)], np.array([0, size])
        shard = Shard(Schema((column,), target), store, blocks, first_rows, 0, rounding=rounding)
        yield Task(shard, options, alone, takes_any_split=True)


def _described(stump: Tree, schema: Schema, task: Task, cost: float) -> Json:
    """Return a stump's column, test and gain, and its score: the gain as the tree compares it."""
    options, divisor = task.options, 1.0
    own = impurities(stump, options.criterion)
    # CART leaves out the rows that lack this column, and so gains nothing on those.
    gain = max(own[0] - own[1:].sum(), 0) * stump.rows[0] / task.shard.total_rows
    if options.algorithm == "c45":  # which charges for missing values, and for the choice of a cut
        found = search_root(task)
        gain, divisor = found.merit[0, 0], found.extra[0, 0]
    elif options.criterion == "gain-ratio":
        weights = stump.weighted(stump.counts[1:]).sum(axis=1)
        shares = weights[weights > 0] / weights.sum()
        divisor = -(shares * np.log2(shares)).sum()
    shown = [1] if len(stump) == 3 else range(1, len(stump))
    return {
        "column": schema.columns[stump.splits.column[0]].name,
        "test": " | ".join(condition_of(stump, schema, child) for child in shown),
        "gain": float(gain),
        "score": float(gain / cost / divisor),
        "tolerance": _TIE * float(own[0]),
    }


def _is_barred(stump: Tree, tree: Tree, node: int, schema: Schema, options: Options) -> bool:
    """Return whether training would bar this split of many categories, as no better than chance.

    Training judges with no class weights, and with rows that weigh as in the whole tree.
    """
    is_guarded = options.guards_subsets and algorithm_named(options.algorithm).family.guards_subsets
    if not is_guarded or stump.splits.n_codes[0] <= MOST_FREE_CATEGORIES:
        return False
    scale = (tree.counts[node].sum() / tree.rows[node]) / (stump.counts[0].sum() / stump.rows[0])
    numbers = stump.numbers
    numbers = numbers and numbers._replace(squared_errors=numbers.squared_errors * scale)
    stump = replace(
        stump,
        counts=stump.counts * scale,
        row_counts=stump.rows,
        numbers=numbers,
        class_weights=None,
    )
    return len(prune_likelihood(stump, len(schema.columns))) == 1


def _ranked(found: list[Json]) -> list[Json]:
    """Sort the splits by score. Ties are marked, and stay in the order of their columns."""
    tolerance = max((each.pop("tolerance") for each in found), default=0)
    places = sorted(range(len(found)), key=lambda place: -found[place]["score"])
    scores = np.array([found[place]["score"] for place in places])
    ranks = np.cumsum(np.diff(scores, prepend=np.inf) < -tolerance)
    sizes = np.bincount(ranks)
    in_order = sorted(zip(ranks.tolist(), places, strict=True))
    return [found[place] | {"tied": bool(sizes[rank] > 1)} for rank, place in in_order]
