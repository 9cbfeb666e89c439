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
    """Most methods count errors, so they cut any split that leaves a rare class in the minority."""
    if len(grown) == 1 or options.prune == "none":
        return
    is_lone = pruned.n_nodes == 1
    if pruned.numbers or options.positive is not UNSET or options.prune == "likelihood":
        if is_lone:
            warn(
                "pruning left a single leaf, as no split stood out from chance. To see the "
                "strongest splits anyway, pass --max-leaves N"
            )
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
