"""Round targets and weights to integers, once, so that their sums are exact in any order.

A *whole* value or weight is such an integer. A row's *amounts* are its whole value and, unless all
rows weigh the same, its whole weight. They stand in the place of its label. The size of a rounding
step depends only on the set of values. docs/regression.md gives the rules.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.comm.float_sums import FloatSums
from partree.data.pooling import Pool, total_of
from partree.data.schema import Target
from partree.data.targets.observations import LARGEST, Observations, poisson_deviances
from partree.errors import InputError, warn
from partree.kernels.arrays import Floats
from partree.kernels.sums.words import VALUE, WEIGHT, SumLayout

Whole = NDArray[np.int64]
Scan = Callable[[], Iterable[Observations]]  # each call starts a pass over this rank's rows

_TARGET_BITS = 61  # beside the sign
_WEIGHT_BITS = 31  # so that the weight of all rows fits an int64
_COARSE_WEIGHT_BITS = 7  # a weight of fewer bits is rounded by over 0.4%
_SAMPLED_TARGETS = 1024


class _Steps(NamedTuple):
    """How one column is rounded: x becomes round(x / divisor * 2^exponent) // common."""

    exponent: int = 0
    common: int = 1
    divisor: float = 1.0

    def whole(self, numbers: Floats, least: int | None = None) -> Whole:
        """Round the numbers to integers. `least` is a floor, applied before `common` divides."""
        numbers = numbers if self.divisor == 1 else numbers / self.divisor
        # The product is the same, and faster, as long as a double can hold the power.
        scaled = (
            numbers * 2.0**self.exponent
            if self.exponent < 1000
            else np.ldexp(numbers, self.exponent)
        )
        whole = np.rint(scaled, out=scaled).astype(np.int64)
        whole = whole if least is None else np.maximum(whole, least)
        return whole if self.common == 1 else whole // self.common

    @property
    def size(self) -> float:
        """The number that one whole unit stands for."""
        return math.ldexp(self.common * self.divisor, -self.exponent)


@dataclass(frozen=True)
class Rounding:
    """How all ranks turn observations into amounts, and back.

    The value is a class's label or a numeric target. With exposure it is the row's rate, and the
    weight is the row's weight times its exposure.
    """

    layout: SumLayout  # of a node's sums
    values: _Steps
    origin: int  # is subtracted from each whole value, so that none is negative
    weights: _Steps
    exposures: _Steps
    # The exposure that one unit of whole weight stands for, if row weights have a mean of 1.
    exposure_unit: float | None = None
    # Poisson: the events that one unit of a sum stands for, or 0 if some row's are not whole.
    events: float = 0.0
    mean_deviance: float | None = None  # Poisson: that of predicting the rate of all rows
    heaviest: int = 1  # the greatest whole weight of any row
    greatest: int = 0  # the greatest whole value of any row, less the origin

    @property
    def dtype(self) -> np.dtype[Any]:
        """The structured dtype of a row's amounts."""
        return np.dtype(
            [(name, np.int64) for name in ("value", "weight")[: 1 + self.layout.weight]]
        )

    def amounts(self, rows: Observations) -> NDArray[Any]:
        """Round the rows' observations, and return an array of `dtype`."""
        amounts = np.empty(len(rows.rates), self.dtype)
        if self.layout.classes:
            amounts["value"] = rows.targets
        else:
            np.subtract(self.values.whole(rows.rates), self.origin, out=amounts["value"])
        if self.layout.weight:
            amounts["weight"] = _whole_weights(rows, self.weights, self.exposures)
        return amounts

    def observations(self, amounts: NDArray[Any]) -> tuple[NDArray[Any], Floats | None]:
        """Turn amounts back into the rows' labels or rates, and their weights if they have any."""
        table, unit = amounts_table(amounts), self.weights.size * self.exposures.size
        weights: Any = table[:, WEIGHT] * unit if self.layout.weight else None
        if self.layout.classes:
            return table[:, VALUE], weights
        return (table[:, VALUE] + self.origin) * self.values.size, weights


def amounts_table(labels: NDArray[Any]) -> Whole:
    """View amounts as an int64 table, (rows, amounts). Plain labels give no columns."""
    if labels.dtype.names is None:
        return np.empty((len(labels), 0), np.int64)
    return labels.view(np.int64).reshape(len(labels), len(labels.dtype.names))


def values_and_weights(labels: NDArray[Any]) -> Whole:
    """Return a (rows, 2) table from plain labels or from amounts. Rows with no weights get 1."""
    table = np.ones((len(labels), 2), np.int64)
    given = amounts_table(labels) if labels.dtype.names else labels[:, np.newaxis]
    table[:, : given.shape[1]] = given
    return table


def for_repeated_rows(rounding: Rounding | None, classes: int, rows: int, most: int) -> Rounding:
    """Return a rounding whose sums have room for each weight to be multiplied by up to `most`."""
    own = rounding or Rounding(_layout_for(classes, rows, 1, 0), _Steps(), 0, _Steps(), _Steps())
    return replace(own, layout=_layout_for(classes, rows, own.heaviest * most, own.greatest))


def _layout_for(classes: int, rows: int, heaviest: int, greatest: int) -> SumLayout:
    """Lay out a node's sums as int64 words that cannot overflow over this many rows.

    For classes, they are the number of rows and each class's weight. For numbers, they are the
    rows, any weight, and then the sums of weight x value and weight x value^2. Those two are each
    split into *limbs*: words to which one row adds fewer than 2^limb_bits.
    """
    limb_bits, has_weights = 63 - rows.bit_length(), int(heaviest > 1)
    if classes:
        return SumLayout(classes, 1, 0, 1 + classes, limb_bits)
    limbs = [max(-(-(heaviest * greatest**power).bit_length() // limb_bits), 1) for power in (1, 2)]
    first_square = 1 + has_weights + limbs[0]
    width = (first_square + limbs[1] + 1) // 2 * 2  # words are added in pairs
    return SumLayout(0, has_weights, first_square, width, limb_bits)


def agree_on_rounding(scan: Scan, target: Target, rows: int, pool: Pool) -> Rounding | None:
    """Collective. Choose the rounding for all parties' rows, of which there are `rows`.

    Return None for classes whose rows all weigh the same, since those need only be counted.
    """
    weights = exposures = _Steps()
    heaviest, exposure_unit = 1, None
    if target.weight is not None:
        weights, heaviest = _weight_steps(
            lambda: (own.weights for own in scan()), target.weight, pool
        )
    if target.exposure is not None:
        unexposed = (_whole_weights(own._replace(exposures=None), weights) for own in scan())
        total_weight = total_of(sum(int(each.sum()) for each in unexposed), pool)
        exposures, heaviest = _weight_steps(
            lambda: (_exposed(own, weights) for own in scan()), target.exposure, pool
        )
        exposure_unit = exposures.size * (rows / total_weight)
    if not target.is_numeric:
        layout = _layout_for(len(target.classes), rows, heaviest, 0)
        rounding = Rounding(layout, _Steps(), 0, weights, exposures, heaviest=heaviest)
        return rounding if heaviest > 1 else None

    values, origin, greatest = _value_steps(lambda: (own.rates for own in scan()), target, pool)
    layout = _layout_for(0, rows, heaviest, greatest)
    rounding = Rounding(
        layout,
        values,
        origin,
        weights,
        exposures,
        exposure_unit,
        heaviest=heaviest,
        greatest=greatest,
    )
    return _for_poisson(rounding, scan, pool) if target.type == "count" else rounding


def _whole_weights(rows: Observations, weights: _Steps, exposures: _Steps | None = None) -> Whole:
    """Return each row's whole weight, which includes its exposure if `exposures` is given."""
    if exposures and rows.exposures is not None:
        return exposures.whole(_exposed(rows, weights), least=1)
    if rows.weights is None:
        return np.ones(len(rows.rates), np.int64)
    return weights.whole(rows.weights, least=1)


def _exposed(rows: Observations, weights: _Steps) -> Floats:
    """Return each row's exposure times its whole weight."""
    assert rows.exposures is not None
    return np.asarray(rows.exposures * _whole_weights(rows, weights))


def _weight_steps(scan: Callable[[], Iterable[Any]], name: str, pool: Pool) -> tuple[_Steps, int]:
    """Collective. Choose how to round a column of weights. Return that and the heaviest result."""
    least, greatest = pool.ends(scan)

    def reduced(steps: _Steps, must_be_exact: bool) -> tuple[_Steps, int]:
        """Divide out the whole weights' common divisor, and return the steps and the heaviest.

        With `must_be_exact`, nothing is divided out if rounding changed any weight.
        """
        inexact = 0
        if must_be_exact:
            own = (np.count_nonzero(steps.whole(p, least=1) * steps.size != p) for p in scan())
            inexact = total_of(sum(map(int, own)), pool)
        whole = partial(steps.whole, least=1)
        common = 1 if inexact else pool.common_divisor(lambda: map(whole, scan()))
        steps = steps._replace(common=common)
        return steps, int(steps.whole(np.array([greatest]))[0])

    # Whole multiples of any one amount stay exact, if they are few enough bits apart.
    steps, heaviest = reduced(_Steps(62 - math.frexp(greatest)[1]), must_be_exact=True)
    if heaviest <= 2**_WEIGHT_BITS:
        return steps, heaviest
    divisor, exponent = math.frexp(least)  # so the least becomes a power of two
    steps = _Steps(_WEIGHT_BITS - math.frexp(greatest / divisor)[1], 1, divisor)
    if exponent + steps.exponent < _COARSE_WEIGHT_BITS and pool.gives_warnings:
        warn(
            f"the values in {name!r} run from {least:g} to {greatest:g}. They are rounded to "
            f"multiples of {steps.size:.2g}, which is coarse for the smallest"
        )
    return reduced(steps, must_be_exact=False)


def _value_steps(
    scan: Callable[[], Iterator[Floats]], target: Target, pool: Pool
) -> tuple[_Steps, int, int]:
    """Collective. Choose how to round a numeric target.

    Return the steps, the origin, and the greatest whole value less the origin.
    """
    least, greatest = pool.ends(scan)
    largest = max(-least, greatest)
    if 0 < largest < 1 / LARGEST:
        raise InputError(f"the target {target.name!r} is within ±{1 / LARGEST:g}. Scale it up")
    finest = _Steps(_TARGET_BITS - math.frexp(largest)[1])
    unused_bits = pool.unused_bits(lambda: map(finest.whole, scan()))
    sample = [np.empty(0), *(part[:: len(part) // _SAMPLED_TARGETS + 1].copy() for part in scan())]
    _warn_if_coarse(np.concatenate(sample), finest.size, largest, target, pool)
    steps = _Steps(finest.exponent - unused_bits)
    lowest, highest = steps.whole(np.array([least, greatest])).tolist()
    origin = 0 if target.type == "count" else lowest
    return steps, origin, highest - origin


def _warn_if_coarse(
    sample: Floats, step: float, largest: float, target: Target, pool: Pool
) -> None:
    """Collective. Warn if the step comes near the median gap between different targets."""
    distinct = np.unique(pool.sample(sample, 4 * _SAMPLED_TARGETS))
    gaps = np.diff(distinct)
    # Doubles that differ only in their last bits, as 0.1 + 0.2 and 0.3 do, are one value.
    gaps = np.sort(gaps[gaps > 1e-14 * np.abs(distinct[1:])])
    if len(gaps) and gaps[(len(gaps) - 1) // 2] < 8 * step:
        warn(
            f"the target {target.name!r} reaches {largest:g}, so it is rounded to multiples of "
            f"{step:.2g}, which blurs its smaller values. Cap the outliers, or take logarithms"
        )


def _for_poisson(rounding: Rounding, scan: Scan, pool: Pool) -> Rounding:
    """Collective. Return the rounding with its `events` and `mean_deviance` filled in."""

    def rounded() -> Iterator[tuple[Floats, Floats]]:
        for own in scan():
            table = amounts_table(rounding.amounts(own)).astype(np.float64)
            yield table[:, VALUE], table[:, 1:].prod(axis=1)

    # Without exposure the sums are whole events themselves, of some size.
    size = rounding.values.size * rounding.exposures.size if rounding.exposure_unit else 1.0
    sums, fractions = FloatSums(2), 0
    for rates, weights in rounded():
        sums.add(0, weights)
        sums.add(1, weights * rates)
        events = weights * rates * size
        fractions += int((np.abs(events - events.round()) > 1e-14 * events).sum())
    (weight, total), deviance = sums.totals(pool).tolist(), FloatSums(1)
    for rates, weights in rounded():
        deviance.add(0, weights * poisson_deviances(rates, total / weight))
    has_fractions = total_of(fractions, pool) > 0
    mean_deviance = float(deviance.totals(pool)[0]) / weight * rounding.values.size
    return replace(rounding, events=0.0 if has_fractions else size, mean_deviance=mean_deviance)
