"""Class weights and attribute costs, from the names in the options to arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.inference.categories import UNSEEN, Codebook
from partree.data.schema import Schema, match_names
from partree.errors import InputError, suggest
from partree.kernels.scoring import Scoring
from partree.options import Factors, Options
from partree.tree.tree import Tree

Floats = NDArray[np.float64]


def class_weights(options: Options, schema: Schema, counts: NDArray[Any]) -> Floats:
    """Scaled so that rows with these class counts weigh 1 on average. A regression has one."""
    classes = schema.target.classes
    if not classes:
        return np.ones(1)
    if options.class_weight == "balanced":
        weights = 1 / np.where(counts > 0, counts, 1)
    else:
        named = options.class_weight or ()
        codes = [Codebook(classes).code(name) for name, _ in named]
        if UNSEEN in codes:
            name = named[codes.index(UNSEEN)][0]
            raise InputError(
                f"--class-weight: there is no class {name!r}. {suggest(name, classes)}"
            )
        weights = _placed(named, codes, len(classes), "--class-weight")
    return np.asarray(weights * (counts.sum() / (weights * counts).sum()))


def attribute_costs(options: Options, schema: Schema) -> Floats:
    """Scaled so that the least is 1."""
    named, names = options.attribute_costs or (), [column.name for column in schema.columns]
    matched = match_names(
        (name for name, _ in named), names, "--attribute-costs: the training data"
    )
    costs = _placed(named, list(map(names.index, matched)), len(names), "--attribute-costs")
    return np.asarray(costs / costs.min())


def weighed(
    scoring: Scoring, options: Options, schema: Schema, counts: NDArray[Any], always: bool = False
) -> Scoring:
    weights, costs = class_weights(options, schema, counts), attribute_costs(options, schema)
    if not (always or np.ptp(weights) or np.ptp(costs)):
        return scoring
    return scoring._replace(weights=weights / weights.max(), costs=costs)


def with_class_weights(tree: Tree, options: Options, schema: Schema) -> Tree:
    weights = class_weights(options, schema, tree.counts[0])
    return replace(tree, class_weights=weights) if np.ptp(weights) else tree


def _placed(named: Factors, places: list[int], size: int, flag: str) -> Floats:
    """What is not named gets 1."""
    factors = np.ones(size)
    for (name, factor), place in zip(named, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{flag} names {name!r} twice")
        factors[place] = factor
    return factors
