"""One row takes a short way round the readers, and must get what they would give it."""

import datetime
import decimal
import functools
import random
import warnings

import numpy as np
import pandas as pd
import pytest

import partree
from partree.data.dialect import Dialect
from partree.data.given import Table
from partree.data.new_rows import one_record
from partree.data.new_rows.features import read_features
from partree.data.new_rows.one_record import RecordReader
from partree.data.schema import Column, Schema, Target

COLUMNS = (
    Column("miles", "numeric"),
    Column("fare", "numeric"),
    Column("origin", "categorical", ("", "?", "JFK", "NA", "ORD", "gone", "é")),
    Column("code", "categorical", ("-999", "1", "2.5", "7")),
    Column("flag", "categorical", ("false", "true")),
    Column("day", "datetime"),
    Column("clock", "time"),
)
MOMENT = datetime.datetime(2024, 2, 29, 13, 5, 9, 123456)
NUMBERS = [733, -999, -999.0, 0, -0.0, 0.1, np.float32(0.1), np.uint8(7), np.inf, 2**53 + 1, 10**30]
NUMBERS += ["733", "-0", "1.5", "1.234", "1,234", "1,5", "1.2345", " 7 ", "-999.00", "5%", "1e3"]
DATES = [MOMENT, MOMENT.date(), MOMENT.replace(tzinfo=datetime.UTC), datetime.date(9999, 12, 31)]
DATES += [
    pd.Timestamp(MOMENT),
    pd.Timestamp("2024-01-01 00:00:00.000000001"),
    datetime.datetime.max,
]
DATES += ["2024-02-29", "2023-02-29", "0001-01-01", "9999-12-31", "2024-02-29T13:05:09", "1/2/2024"]
DATES += ["2024-02-29 24:00:00", "2024-02-29 13:05:09Z", np.datetime64("2024-02-29")]
LIKELY = {
    "miles": NUMBERS,
    "fare": NUMBERS,
    "origin": ["ORD", "JFK", " ORD", "ord", "SFO", "", "?", "NA", "gone", "é", "e\u0301"],
    "code": [1, 7, 8, -999, "-999", 1.0, 2.5, "2.5", "1.0", np.int16(7), True],
    "flag": [True, False, np.True_, "true", "TRUE", 1, 0],
    "day": DATES,
    "clock": [MOMENT.time(), "13:05", None],
}
ODD = [
    None,
    np.nan,
    pd.NA,
    pd.NaT,
    "",
    "n/a",
    b"ORD",
    decimal.Decimal("1.50"),
    [1],
    {},
    np.str_("7"),
]
ANY = [*ODD, *(cell for cells in LIKELY.values() for cell in cells)]
DTYPES = ["category", "Int64", "Float32", "boolean", "string", "object", "double[pyarrow]"]


def outcome(read):
    """The values or the refusal, and the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", partree.PartreeWarning)
        try:
            result = repr(read().tolist())
        except partree.InputError as error:
            result = str(error)
    return result, [str(each.message) for each in caught]


def draw_row(draw):
    record = {n: draw.choice(ANY if draw.random() < 0.1 else cells) for n, cells in LIKELY.items()}
    if draw.random() < 0.1:
        name = draw.choice(list(record))
        record[draw.choice([name.upper(), "other"])] = record.pop(name)
    form = draw.choice(["dict", "dict", "list", "series", "frame", "frame"])
    if form != "frame":
        return {"dict": dict, "list": lambda row: [row], "series": pd.Series}[form](record)
    frame = pd.DataFrame([record])
    for name in draw.sample(list(record), 2):
        try:
            frame[name] = frame[name].astype(draw.choice(DTYPES))
        except (TypeError, ValueError, OverflowError, NotImplementedError):
            continue
    return frame


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.thorough)])
def test_a_row_gets_the_values_warnings_and_errors_of_the_general_reader(seed):
    draw = random.Random(seed)
    for _ in range(3000 if seed else 300):
        columns = draw.sample(COLUMNS, draw.choice([1, 1, 2, 3]))
        commas, zoned = draw.random() < 0.3, draw.choice([(), (), ("day",)])
        schema = Schema(COLUMNS, Target("y", ("a", "b"), "text"), commas, zoned=zoned)
        na = draw.choice([(), (), ("-999", " gone", "9999-12-31", "0")])
        dialect = Dialect(na=na, parse=draw.choice([(), ("miles", "day")]))
        table = Table(draw_row(draw))

        def general(table=table, settings=(schema, columns, dialect)):
            return np.hstack([each.values for each in read_features(table, *settings)])

        def short(table=table, settings=(schema, columns, dialect), general=general):
            values = RecordReader(*settings).values(table)
            return general() if values is None else values

        assert outcome(short) == outcome(general), (table, columns, dialect)


@functools.cache
def flights():
    rng, rows = np.random.default_rng(0), 300
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=rows), "D")
    origins = rng.choice(["ORD", "JFK", "SFO"], rows)
    frame = pd.DataFrame({"origin": origins, "miles": rng.integers(3000, size=rows), "day": days})
    return frame.assign(y=rng.choice(["late", "ok"], rows))


@pytest.mark.filterwarnings("ignore:the tree never predicts")
@pytest.mark.parametrize(
    "options",
    [{"prune": "none"}, {"algorithm": "id3"}, {"algorithm": "c45", "rules": True}],
    ids=str,
)
def test_plain_rows_need_no_reader_and_are_predicted_as_in_a_table(options, monkeypatch):
    frame = flights()
    model = partree.train(frame, "y", **options)
    methods = (model.predict, model.predict_proba, model.apply, model.explain)
    expected = [method(frame) for method in methods]
    for module in (one_record, partree.api.model):
        monkeypatch.delattr(module, "read_features")
    for row, record in enumerate(frame[:10].to_dict("records")):
        as_text = {key: str(cell) for key, cell in record.items()}
        for given in (record, [record], as_text, frame.iloc[row], frame[row : row + 1]):
            for method, whole in zip(methods, expected, strict=True):
                np.testing.assert_array_equal(method(given), whole[row : row + 1], strict=True)
