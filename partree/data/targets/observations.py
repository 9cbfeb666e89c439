"""Check a row's *observations*: its numeric target, its weight and its exposure."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Target
from partree.errors import InputError
from partree.kernels.arrays import Floats

LARGEST = 1e50  # so that the square of a weighted squared error is a finite double


class Observations(NamedTuple):
    """The observations of some rows. Each field is None if the table has no such column."""

    targets: NDArray[Any] | None  # numbers, or in an encoded table the classes' labels
    weights: Floats | None
    exposures: Floats | None

    def where(self, mask: NDArray[np.bool_]) -> "Observations":
        return Observations(*(None if each is None else each[mask] for each in self))

    @property
    def rates(self) -> Floats:
        """The targets divided by the exposures, or the targets themselves if there are none."""
        assert self.targets is not None
        return self.targets if self.exposures is None else self.targets / self.exposures

    @property
    def weights_of_rates(self) -> Floats | None:
        """The weights times the exposures, or whichever of them there is, or None."""
        if self.weights is None or self.exposures is None:
            return self.exposures if self.weights is None else self.weights
        return self.weights * self.exposures


def usable_rows(
    target: Target, columns: Mapping[str, NDArray[Any]], has_target: NDArray[np.bool_] | None = None
) -> tuple[Observations, NDArray[np.bool_] | None, int]:
    """Drop the rows that have no target or no weight, and refuse impossible values.

    `columns` has the values of `target.numeric_columns`. For classes, `has_target` says which rows
    have one, or is None if all do. Return the observations of the remaining rows, their mask (None
    if all remain), and the number of rows that had no target.
    """
    by_role = {role: columns[name] for name, role in target.numeric_columns.items()}
    wide = {role: values.astype(np.float64, copy=False) for role, values in by_role.items()}
    rows = Observations(wide.get("target"), wide.get("weight"), wide.get("exposure"))
    has_target = has_target if rows.targets is None else ~np.isnan(rows.targets)
    keep = None if has_target is None or has_target.all() else has_target.copy()
    without_target = 0
    if keep is not None:
        rows = rows.where(keep)
        without_target = int((~keep).sum())
    _refuse_impossible(rows, target)
    if (weights := rows.weights_of_rates) is None or weights.all():
        return rows, keep, without_target
    keep = np.ones(len(weights), bool) if keep is None else keep
    keep[keep.copy()] = weights > 0
    return rows.where(weights > 0), keep, without_target


def _refuse_impossible(rows: Observations, target: Target) -> None:
    for role, values in (("weight", rows.weights), ("exposure", rows.exposures)):
        if values is not None:
            name = f"the {role} column {getattr(target, role)!r}"
            _refuse_outside(values, 0, name, f"Each {role} must be a number from 0 to {LARGEST}")
    if rows.targets is None:
        return
    name = f"the target {target.name!r}"
    if target.type == "count":
        _refuse_outside(rows.targets, 0, name, f"Under poisson it is a count, from 0 to {LARGEST}")
    else:
        _refuse_outside(rows.targets, -LARGEST, name, f"It must be finite, and within ±{LARGEST}")
    if rows.exposures is not None:
        is_endless = rows.targets > rows.exposures * LARGEST
        if (is_endless if rows.weights is None else is_endless & (rows.weights > 0)).any():
            raise InputError(
                f"a row has events in {target.name!r} and no exposure in {target.exposure!r}, so "
                "its rate is infinite. Correct it or leave it out"
            )


def _refuse_outside(values: Floats, least: float, name: str, rule: str) -> None:
    if len(values) and not least <= values.min() <= values.max() <= LARGEST:
        bad = values[~((values >= least) & (values <= LARGEST))][0]
        raise InputError(f"{name} has {'a missing value' if np.isnan(bad) else f'{bad:g}'}. {rule}")


def poisson_deviances(rates: Floats, predicted: Any) -> Floats:
    """Return each row's Poisson deviance for one unit of exposure.

    A predicted rate of 0 counts as 1e-300, to keep the result finite.
    """
    ratios = np.log(np.maximum(rates, 1e-300)) - np.log(np.maximum(predicted, 1e-300))
    return np.asarray(np.maximum(2 * (rates * ratios - (rates - predicted)), 0))
