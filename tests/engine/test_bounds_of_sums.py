"""As test_bounds.py, for regressions and weighted classes, with sums of every width."""

from contextlib import nullcontext
from unittest import mock

import numpy as np
import pytest

from partree.api import training
from partree.data.shard import LABELS
from partree.data.targets.rounding import amounts_table
from partree.engine.summing import add_rows, are_mixed
from partree.kernels.arrays import Floats, Sums, SumTable
from partree.kernels.criteria import score_bound, score_split
from partree.kernels.jit import kernel_by_criterion
from partree.kernels.scoring import Scoring, for_column
from tests.sums import grow, with_limbs_for
from tests.tables import NUMBERS, SUMMED, random_numbers, random_weights

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
ROWS, MOST_ROWS = 64, 2**31 - 1


@kernel_by_criterion
def bound_and_scores(
    scoring: Scoring, box: SumTable, total: Sums, lefts: SumTable, scores: Floats
) -> float:
    own = for_column(scoring, 0)
    for i in range(scores.size):
        scores[i] = score_split(own, lefts[i], total)
    return score_bound(own, box[0], box[1], box[2], total)


def random_rows(rng, kind, turn):
    """The scoring that training would use, and each row's own sums."""
    signal, options = rng.integers(rng.choice([2, 3, 7]), size=ROWS), {"criterion": kind}
    table, is_whole = {"x": np.zeros(ROWS), "class": signal}, turn % 4 < 2
    if kind in ("gini", "entropy") or turn % 2:
        table["weight"], options["weight"] = random_weights(rng, ROWS, is_whole), "weight"
        table["weight"][:2] = 1, 2
    if kind in ("gini", "entropy"):
        options["class_weight"] = "balanced" if turn % 3 == 0 else None
    else:
        table["class"] = random_numbers(rng, signal, NUMBERS[turn % 5], kind != "squared-error")
    if kind == "exposure":
        table["years"] = np.array(random_weights(rng, ROWS, is_whole)) + 1
        options |= {"criterion": "poisson", "exposure": "years"}
    with (
        with_limbs_for(MOST_ROWS) if turn % 3 else nullcontext(),
        mock.patch.object(training, "grow_tree", wraps=training.grow_tree) as grow_tree,
    ):
        grow(table, max_depth=1, **options)
    task = grow_tree.call_args.args[0]
    amounts = np.concatenate([amounts_table(block.read(LABELS)) for block in task.shard.blocks])
    sums = task.shard.zero_counts(len(amounts))
    add_rows(sums, amounts, task.shard.sum_layout, np.arange(len(amounts)))
    return task.scoring, amounts, sums


def try_bucket(rng, scoring, amounts, sums, most_repeats):
    """Its cuts are the prefixes of its rows: by rising value, by falling value, and at random."""
    sums = sums * rng.integers(1, most_repeats + 1, (len(sums), 1))
    order = rng.permutation(len(sums)) if rng.integers(2) else np.argsort(amounts[:, 0])
    order = order[: rng.choice([4, 12, ROWS])]
    inside, *others = np.split(order, np.sort(rng.integers(2, len(order) + 1, 3)))
    if rng.integers(2) and len(others[0]) > 1:
        inside, others[0] = others[0], inside
    before, after, missing = rng.permutation([sums[rows].sum(axis=0) for rows in others])
    by_value = inside[np.argsort(amounts[inside, 0])]
    orders = (by_value, by_value[::-1], inside, rng.permutation(inside))
    extra, within = missing * rng.integers(2), sums[inside].sum(axis=0)
    lefts = before + extra + np.concatenate([sums[each].cumsum(axis=0)[:-1] for each in orders])
    box, scores = np.array([before, before + within, extra]), np.empty(len(lefts))
    scoring = scoring._replace(min_leaf=int(rng.choice([1, 1, 5])))
    total = before + within + after + missing
    if not are_mixed(total[np.newaxis], scoring.summed.layout)[0]:
        return -np.inf, -np.inf  # a pure node is never searched
    return bound_and_scores(scoring, box, total, lefts, scores), scores.max()


def layouts_tried(kind, turns, buckets):
    layouts, scored = set(), 0
    for turn in turns:
        rng = np.random.default_rng([turn, SUMMED.index(kind)])
        scoring, amounts, sums = random_rows(rng, kind, turn)
        layouts.add(scoring.summed.layout)
        for _ in range(buckets):
            repeats = rng.choice([1, 1000, MOST_ROWS // ROWS]) if turn % 3 else 1
            bound, best = try_bucket(rng, scoring, amounts, sums, repeats)
            assert bound > best or bound == best == -np.inf, turn
            scored += best > 0
    assert scored > len(turns) * buckets / 3
    return layouts


@pytest.mark.parametrize("kind", SUMMED)
def test_no_bound_is_below_a_true_score(kind):
    layouts = layouts_tried(kind, range(20), buckets=25)
    assert 32 in {layout.limb_bits for layout in layouts}
    if kind == "squared-error":
        assert {layout.width for layout in layouts} == {4, 6, 8, 10}
        assert {layout.first_square - layout.weight - 1 for layout in layouts} == {1, 2, 3}
