"""Turn the options that name classes or columns into arrays: weights, costs, the positive class."""

from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray

from partree.data.inference.categories import Codebook
from partree.data.schema import Schema, match_names
from partree.errors import InputError, suggest
from partree.kernels.arrays import Floats
from partree.kernels.scoring import Scoring
from partree.options import Factors, Options
from partree.tree.tree import Tree


def class_weights(options: Options, schema: Schema, counts: NDArray[Any]) -> Floats:
    """Return each class's weight, scaled so that rows with these class counts weigh 1 on average.

    A regression gets the single weight 1.
    """
    classes = schema.target.classes
    if not classes:
        return np.ones(1)
    if options.class_weight == "balanced":
        weights = 1 / np.where(counts > 0, counts, 1)
    else:
        named = options.class_weight or ()
        codes = [_label_of(name, classes, "--class-weight") for name, _ in named]
        weights = _placed(named, codes, len(classes), "--class-weight")
    return np.asarray(weights * (counts.sum() / (weights * counts).sum()))


def positive_label(options: Options, schema: Schema) -> int | None:
    if options.positive is UNSET:
        return None
    return _label_of(options.positive, schema.target.classes, "--positive")


def refuse_unknown_names(options: Options, schema: Schema) -> None:
    """Raise InputError if an option names an unknown class or column, before any work is done."""
    class_weights(options, schema, np.ones(len(schema.target.classes)))
    attribute_costs(options, schema)
    positive_label(options, schema)


def attribute_costs(options: Options, schema: Schema) -> Floats:
    """Return each column's cost, scaled so that the least is 1."""
    named, names = options.attribute_costs or (), [column.name for column in schema.columns]
    matched = match_names(
        (name for name, _ in named), names, "--attribute-costs: the training data"
    )
    costs = _placed(named, list(map(names.index, matched)), len(names), "--attribute-costs")
    return np.asarray(costs / costs.min())


def weighed(
    scoring: Scoring, options: Options, schema: Schema, counts: NDArray[Any], always: bool = False
) -> Scoring:
    """Add the options' class weights and attribute costs to a scoring.

    `counts` are the root's, by class. If all weights are equal, and all costs too, the plain
    scoring is returned, unless `always` is set.
    """
    weights, costs = class_weights(options, schema, counts), attribute_costs(options, schema)
    if not (always or np.ptp(weights) or np.ptp(costs)):
        return scoring
    return scoring._replace(weights=weights / weights.max(), costs=costs)


def with_class_weights(tree: Tree, options: Options, schema: Schema) -> Tree:
    """Record the options' class weights in a tree, unless they are all equal."""
    weights = class_weights(options, schema, tree.counts[0])
    return replace(tree, class_weights=weights) if np.ptp(weights) else tree


def _label_of(name: str, classes: tuple[str, ...], flag: str) -> int:
    if not 0 <= (label := Codebook(classes).code(name)) < len(classes):
        raise InputError(f"{flag}: there is no class {name!r}. {suggest(name, classes)}")
    return label


def _placed(named: Factors, places: list[int], size: int, flag: str) -> Floats:
    """Make an array of `size` factors, with each named one at its place, and 1 elsewhere."""
    factors = np.ones(size)
    for (name, factor), place in zip(named, places, strict=True):
        if places.count(place) > 1:
            raise InputError(f"{flag} names {name!r} twice")
        factors[place] = factor
    return factors
