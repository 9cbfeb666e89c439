"""Warn when pruning has left a tree that cannot be what its user wanted."""

import shlex

import numpy as np
from msgspec import UNSET

from partree.data.schema import Schema
from partree.errors import warn
from partree.export.estimates import rounded
from partree.options import Options
from partree.tree.tree import Tree, shares_of

_MOST_NAMED = 3


def warn_of_lost_classes(pruned: Tree, grown: Tree, schema: Schema, options: Options) -> None:
    """Warn if the pruned tree never predicts some class, or is a single leaf.

    Most methods count errors, so they cut any split that leaves a rare class in the minority.
    """
    if len(grown) == 1 or options.prune == "none":
        return
    is_lone = pruned.n_nodes == 1
    if pruned.numbers or options.positive is not UNSET or options.prune == "likelihood":
        if is_lone:
            warn(_about_a_lone_leaf(options))
        return
    shares = shares_of(pruned.counts[0])
    predicted = pruned.outcome_answers[slice(None) if pruned.rules else pruned.is_leaf]
    lost = np.setdiff1d(np.flatnonzero(shares), predicted)
    lost = lost[np.argsort(-shares[lost], kind="stable")].tolist()
    if not lost:
        return
    classes, more = schema.target.classes, len(lost) - _MOST_NAMED
    named = ", ".join(
        f"{classes[each]!r} ({rounded(100 * shares[each], 3)}%)" for each in lost[:_MOST_NAMED]
    )
    subject = "pruning left a single leaf, which" if is_lone else "the tree"
    warn(
        f"{subject} never predicts {named}{f' or {more:,} more' if more > 0 else ''}. To score the "
        f"risk of a rare class, pass --positive {shlex.quote(classes[lost[0]])}"
    )


def _about_a_lone_leaf(options: Options) -> str:
    """Say why pruning left one leaf, for regression, --positive or likelihood pruning."""
    advice = "--prune none" if options.max_leaves else "--max-leaves N"
    if options.prune == "likelihood":
        return (
            "pruning left a single leaf, as no split stood out from chance. To see the strongest "
            f"splits anyway, pass {advice}"
        )
    counts_errors = not options.is_regression and options.ccp_alpha is None
    why = ", as it counts wrong labels and not rates" if counts_errors else ""
    return (
        f"{options.prune} pruning left a single leaf{why}. To see the strongest splits, "
        f"pass {advice} in its place"
    )
