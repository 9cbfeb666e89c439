"""Each type of pandas, Polars, NumPy and Arrow is read as it is meant, or refused by name."""

import datetime as dt
import enum
import uuid
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from partree import InputError
from tests.data.tables import kinds, labelled, microseconds, read

DAY, EVENING = dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 18)
MOMENTS = [microseconds("2024-01-01"), microseconds("2024-01-01 18:00")]
KEY = uuid.UUID(int=7)
Colour = enum.Enum("Colour", ["RED", "BLUE"])


def objects(*cells):
    return pd.Series(cells, dtype=object)


READ = {
    "categorical": {
        "words with fillna(0)": (objects("a", 0, 1.5, np.nan), ["a", "0", "1.5", None]),
        "a number first": ([0, "a", pd.NA], ["0", "a", None]),
        "booleans with fillna(0)": (objects(True, 0, None), ["true", "false", None]),
        "mixed categories": (pd.Categorical(["a", 0, None]), ["a", "0", None]),
        "sparse booleans": (pd.get_dummies(["p", "q"], sparse=True)["p"], ["true", "false"]),
        "sparse words": (pd.arrays.SparseArray(["a", None]), ["a", None]),
        "intervals": (pd.Series(pd.interval_range(0, 2)), ["(0, 1]", "(1, 2]"]),
        "no interval": (pd.array([pd.Interval(0.5, 1.0, "left"), None]), ["[0.5, 1.0)", None]),
        "bytes": (objects("é".encode(), "a", None), ["é", "a", None]),
        "NumPy's bytes": (np.array([b"a", b"bc"]), ["a", "bc"]),
        "NumPy's text": (np.array(["a", "bc"], np.dtypes.StringDType()), ["a", "bc"]),
        "Polars' bytes": (pl.Series([b"a", None]), ["a", None]),
        "UUIDs": (objects(KEY, None), [str(KEY), None]),
        "Polars' objects": (pl.Series([KEY, None], dtype=pl.Object), [str(KEY), None]),
        "Python's Enum": (objects(Colour.RED, Colour.BLUE), ["RED", "BLUE"]),
        "Polars' Enum": (pl.Series(["b", None], dtype=pl.Enum(["a", "b"])), ["b", None]),
        "runs": (pc.run_end_encode(pa.array(["a", "a", None])), ["a", "a", None]),
        "bool8": (pa.array([2, 0], pa.int8()).cast(pa.bool8()), ["true", "false"]),
    },
    "numeric": {
        "sparse": (pd.Series(pd.arrays.SparseArray([0, 2.5], fill_value=0)), [0, 2.5]),
        "sparse with gaps": (pd.arrays.SparseArray([np.nan, 2.5]), [None, 2.5]),
        "Int128": (pl.Series([-3, None], dtype=pl.Int128), [-3, None]),
        "large Int128": (pl.Series([2**100, 1], dtype=pl.Int128), [2**100, 1]),
        "large integers": ([2**70, None], [2**70, None]),
        "mixed numbers": (objects(Decimal("0.1"), 1.5, Fraction(1, 4), 2), [0.1, 1.5, 0.25, 2]),
        "infinite decimals": ([Decimal("inf"), Decimal("nan")], [np.inf, None]),
        "big-endian": (np.array([1, 2], ">i4"), [1, 2]),
        "long doubles": (np.array([0.5, np.nan], np.longdouble), [0.5, None]),
        "days": (np.array([1, "NaT"], "m8[D]"), [86_400, None]),
        "durations with fillna(0)": (objects(0, dt.timedelta(1), pd.NaT), [0, 86_400, None]),
    },
    "datetime": {
        "a date first": (objects(DAY, EVENING, pd.NaT), [*MOMENTS, None]),
        "a date last": (objects(pd.Timestamp(EVENING), DAY), MOMENTS[::-1]),
        "NumPy's cells": (objects(np.datetime64(DAY), np.datetime64(EVENING, "h")), MOMENTS),
        "Polars' dates": (pl.Series([DAY, EVENING], dtype=pl.Object), MOMENTS),
        "months": (np.array(["2024-01", "NaT"], "M8[M]"), [MOMENTS[0], None]),
        "minutes": (np.array([DAY, EVENING], "M8[m]"), MOMENTS),
        "periods": (pd.Series(["2024Q1", None], dtype="period[Q]"), [MOMENTS[0], None]),
    },
    "time": {"times": (objects(dt.time(0, 1), np.nan), [60e6, None])},
}


@pytest.mark.parametrize(("kind", "name"), [(kind, name) for kind in READ for name in READ[kind]])
def test_a_column_is_read_as_it_is_meant(kind, name):
    column, values = READ[kind][name]
    assert kinds(labelled(x=column)) == {"x": kind}
    assert read(labelled(x=column))["x"] == values


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        (objects(EVENING, 0), "mixes dates with numbers"),
        (objects(0, DAY), "mixes dates with numbers"),
        (objects(dt.timedelta(1), 5), "mixes durations with numbers"),
        (objects(dt.time(1), DAY), "mixes dates with times of day"),
        (objects(dt.time(1), dt.time(1, tzinfo=dt.timezone.max)), "several zones"),
        (objects("a", ["b"]), "objects of the type list"),
        (objects(pd.DateOffset(months=1), None), "a tree cannot test"),
        (pl.Series([object(), None], dtype=pl.Object), "objects of the type object"),
        (pl.Series([b"\xff", b"a"]), "not UTF-8"),
        (np.array([1j, 2]), "complex numbers"),
        (np.array([1, 2], "m8[M]"), "months or years"),
        (pl.Series([2**100, 2**100 + 1], dtype=pl.Int128), "too large to tell apart"),
    ],
)
def test_any_other_is_refused_by_name_unless_ignored(column, cause):
    table = labelled(x=[1, 2], odd=column)
    with pytest.raises(InputError, match=f"column 'odd' .*{cause}.*--ignore"):
        read(table)
    assert read(table, ignore="odd") == labelled(x=[1, 2])
