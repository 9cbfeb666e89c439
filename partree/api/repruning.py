"""Prune a saved tree again, by its counts or by held-out rows."""

from typing import Any

import msgspec

from partree.api.defaults import check_pruning
from partree.api.validation import (
    Validation,
    check_validation,
    split_off_validation,
    validation_trials,
)
from partree.comm.communicator import Communicator
from partree.data.dialect import KEYS, for_new_rows
from partree.data.schema import Schema
from partree.errors import InputError, suggest, warn
from partree.options import Options, is_given, parse_options
from partree.pruning.methods import prune_tree
from partree.pruning.settings import METHODS_OF, with_pruning
from partree.pruning.stopping import stop_early
from partree.strategies import algorithm_named
from partree.tree.tree import Tree

_KEYS = (
    "prune", "confidence", "ccp_alpha", "cp", "one_se", "validation", "chi_square",
    "min_impurity_decrease", "max_leaves",
)  # fmt: skip


def prune_again(
    tree: Tree, schema: Schema, trained: Options, settings: dict[str, Any]
) -> tuple[Tree, Options]:
    """Return the pruned tree, and the options that its model records.

    `trained` are the options of the saved model, and `settings` the arguments of `Model.prune`.
    """
    settings = {k: v for k, v in settings.items() if is_given(v)}
    reading = {key: settings.pop(key) for key in KEYS if key in settings}
    if tree.rules:
        raise InputError("this model is a rule set, which cannot be pruned again")
    if settings.get("prune") == "public" or "folds" in settings:
        raise InputError("public and cross-validation need the training rows, so train again")
    for key in settings.keys() - _KEYS:
        raise InputError(f"pruning has no option {key!r}. {suggest(key, _KEYS)}")
    if not settings:
        raise InputError("say how to prune, as in --prune likelihood or --cp 0.01")
    settings, rows = split_off_validation(settings)
    validation = Validation(rows, for_new_rows(trained, reading))
    kept = msgspec.to_builtins(trained).items()
    kept = {key: value for key, value in kept if key not in ("prune", "keep_state", *METHODS_OF)}
    family = algorithm_named(trained.algorithm).family
    options = with_pruning(parse_options(kept | settings), "none", family.cp)
    if trained.max_leaves and options.max_leaves and trained.max_leaves < options.max_leaves:
        warn(f"the tree was grown to at most {trained.max_leaves:,} leaves. For more, train again")
        options = msgspec.structs.replace(options, max_leaves=trained.max_leaves)
    if family.cp is not None and options.folds and not options.one_se:
        options = msgspec.structs.replace(options, folds=0)  # they would only fill a table
    check_pruning(options)
    if options.folds:
        raise InputError(
            "cross-validation needs the training rows. Pass --validation, or else --cp or "
            "--ccp-alpha with no --one-se"
        )
    if trained.prune != "none":
        warn(f"the tree was pruned by {trained.prune} already, and what that cut stays cut")
    tree = family.tidy(stop_early(tree, options))
    alone = Communicator()
    if options.validation:
        check_validation(validation, schema, [schema.columns[i] for i in tree.tested], alone)
    trials = (
        validation_trials(tree, schema, validation, alone) if options.validation else lambda _: ()
    )
    # If only a stopping rule was applied, the model still records how it was pruned before.
    earlier = {key: getattr(trained, key) for key in ("prune", *METHODS_OF)}
    recorded = msgspec.structs.replace(options, **earlier) if options.prune == "none" else options
    return prune_tree(tree, schema, options, trials).tree, recorded
