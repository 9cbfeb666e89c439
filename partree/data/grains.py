"""Find each numeric column's *grain*, so that its cuts can be printed without noise.

A grain is the most decimals that the column's values have, or "float32". With a grain of 1, a cut
of 0.15000000000000002 can be printed as 0.15. A column may have no grain.
"""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import Communicator
from partree.data.schema import MOST_DECIMALS, Grain, Schema, match_names
from partree.data.shard import Shard
from partree.threads import Workers

_NO_GRAIN = MOST_DECIMALS + 1  # in place of a number of decimals
_IS_WIDE, _HAS_INFINITY, _VOTES = range(_NO_GRAIN + 1, _NO_GRAIN + 4)  # places among the votes
_SCALES = np.array([float(10**decimals) for decimals in range(_NO_GRAIN)])
_VALUES_AT_ONCE = 2**10  # how many values are tried at all scales together
_FIRST_ROWS = 64  # enough to give up on a continuous column
_ROWS_AT_ONCE = 2**17  # few enough to stay in the processor's cache
_BYTES_A_ROW = 32  # of a value and its rounded copies


def find_grains(
    shard: Shard, is_binned: bool, comm: Communicator, workers: Workers
) -> dict[str, Grain]:
    """Return the grains by column name. Collective, unless `is_binned`.

    A bin's edge is a training value and not a midpoint, so a binned column needs a grain only if it
    is float32.
    """
    columns, numeric = shard.schema.columns, _numeric_places(shard.schema)
    is_narrow = [array.dtype == np.float32 for array in shard.no_rows.columns]
    decimals = np.where(is_narrow, 0, _NO_GRAIN).astype(np.int32)
    if not is_binned:
        each = map if shard.store.on_disk else workers.map  # only this thread may read files
        decimals[numeric] = list(each(lambda i: _measure(shard, i, is_narrow[i]), numeric))
        decimals = comm.allreduce(decimals, "max")
    return {
        columns[place].name: "float32" if is_narrow[place] else int(decimals[place])
        for place in numeric
        if decimals[place] != _NO_GRAIN
    }


def vote_on_grains(shard: Shard) -> NDArray[np.int64]:
    """Return this site's votes, (numeric columns, _VOTES), for all sites to add up.

    A column's row has a 1 at the most decimals that it has here. Two flags follow: whether it is
    float64, and whether it holds an infinity.
    """
    numeric = _numeric_places(shard.schema)
    votes = np.zeros((len(numeric), _VOTES), np.int64)
    for own, place in zip(votes, numeric, strict=True):
        values = shard.read(place)
        own[_measure(shard, place, is_narrow=False)] = 1
        own[_IS_WIDE], own[_HAS_INFINITY] = values.dtype != np.float32, np.isinf(values).any()
    return votes


def grains_from_votes(
    votes: NDArray[np.int64], schema: Schema, is_binned: bool
) -> dict[str, Grain]:
    """Return what `find_grains` would for the pooled rows, from the sum of all sites' votes."""
    grains: dict[str, Grain] = {}
    for own, place in zip(votes, _numeric_places(schema), strict=True):
        name, decimals = schema.columns[place].name, np.flatnonzero(own[:_IS_WIDE]).max(initial=0)
        if not own[_IS_WIDE] and (is_binned or not own[_HAS_INFINITY]):
            grains[name] = "float32"
        elif own[_IS_WIDE] and not is_binned and decimals != _NO_GRAIN:
            grains[name] = int(decimals)
    return grains


def shared_grains(schema: Schema, other: Schema) -> dict[str, Grain]:
    """Return the grains that hold for the rows of both schemas, by the first one's names."""
    names = match_names(schema.grains, [column.name for column in other.columns], "the data")
    shared: dict[str, Grain] = {}
    for (name, grain), other_name in zip(schema.grains.items(), names, strict=True):
        other_grain = other.grains.get(other_name)
        if isinstance(grain, int) and isinstance(other_grain, int):
            shared[name] = max(grain, other_grain)
        elif grain == other_grain:
            shared[name] = grain
    return shared


def with_grains(schema: Schema, grains: dict[str, Grain]) -> Schema:
    return msgspec.structs.replace(schema, grains=grains)


def _numeric_places(schema: Schema) -> list[int]:
    return [place for place, column in enumerate(schema.columns) if column.kind == "numeric"]


def _measure(shard: Shard, place: int, is_narrow: bool) -> int:
    """Return the most decimals in this rank's part of a column, or _NO_GRAIN.

    A float32 column (`is_narrow`) is only checked for infinities, and gives 0 if it has none.
    """
    decimals, start, step = 0, 0, _FIRST_ROWS
    while start < shard.own_rows and decimals != _NO_GRAIN:
        values = shard.read(place, start, min(start + step, shard.own_rows))
        if not is_narrow:
            with np.errstate(over="ignore"):
                decimals = _most_decimals(values.astype(np.float64, copy=False), decimals)
        elif np.isinf(values).any():  # beside one, a cut is a training value and not a midpoint
            decimals = _NO_GRAIN
        start, step = start + step, min(_ROWS_AT_ONCE, shard.store.block_length(_BYTES_A_ROW))
    return decimals


def _most_decimals(values: NDArray[Any], so_far: int) -> int:
    """Return the most decimals that any value needs, and at least `so_far`, or _NO_GRAIN.

    Each value counts with the fewest decimals that give it, so their order does not matter.
    """
    longer = _with_more_decimals(values, so_far)
    longer = longer[np.isfinite(longer)]
    for start in range(0, len(longer), _VALUES_AT_ONCE):
        some = longer[start : start + _VALUES_AT_ONCE, np.newaxis]
        fits = np.rint(some * _SCALES) / _SCALES == some
        if not fits.any(axis=1).all():
            return _NO_GRAIN
        so_far = max(so_far, int(fits.argmax(axis=1).max()))
    return so_far


def _with_more_decimals(values: NDArray[Any], decimals: int) -> NDArray[Any]:
    """Return the values that cannot be written with this many decimals.

    The test is exact: a whole number divided by a power of ten is the double that parsing gives.
    """
    scale = float(10**decimals)
    return np.asarray(values[np.rint(values * scale) / scale != values])
