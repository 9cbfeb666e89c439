"""Each column type of the three databases, with cells that lie close together or are odd."""

import datetime
import math

ZONES = ("UTC", "America/New_York")


def numbers(rng):
    values = (rng.normal(size=5) * 10.0 ** rng.integers(-8, 14, size=5)).tolist()
    neighbours = [math.nextafter(value, math.inf) for value in values[:2]]
    return [*map(repr, [*values, *neighbours, 0.1 + 0.2, 0.3, 1e10, 1e-7]), "2", "0", "-999"]


def floats(rng):
    return [
        *numbers(rng),
        "0.1",
        "0.10000001",
        "417025.875",
        "-0.0",
        "NaN",
        "Infinity",
        "-Infinity",
    ]


def integers(rng):
    return [*map(str, rng.integers(-30, 30, size=8)), "-999"]


def wide_integers(rng):
    """No two are the same double, but each is only near its own."""
    steps = rng.permutation(12)[:8].tolist()
    return [str(2**60 + 256 * step + int(rng.integers(-127, 128))) for step in steps] + ["-999"]


def prices(rng):
    cents = rng.integers(-2000, 2000, size=4).tolist()
    return [f"{c / 100:.2f}" for each in cents for c in (each, each + 1)] + ["12.5", "3", "-999"]


def fractions(rng):
    return ["0", "0.00000001", "0.0000001", "-0.5", *(f"{x:.8f}" for x in rng.random(4) * 0.9)]


def words(rng):
    return ["a", "A", "a ", " b", "", " ", "1", "1.0", "it's", "b\\n", "NA", "gone", " gone", "北"]


def days(rng):
    first = datetime.date(2024, 3, 7) + datetime.timedelta(int(rng.integers(3)))
    return [str(first + datetime.timedelta(n)) for n in (0, 1, 2, 4, -30000)] + ["2999-12-31"]


def endless_days(rng):
    return [*days(rng), "infinity", "-infinity"]


def moments(digits, zones=("",), marks=" "):
    """One tick apart, and hours apart, in the night when New York's clocks go back."""

    def draw(rng):
        cells = [f"2999-12-31 00:00:00{zones[0]}"] * (digits < 9)
        for day in ("2024-11-03", "2024-11-03", "1969-12-31"):
            hour, zone = rng.integers(9), rng.choice(zones)
            first = int(rng.integers(50 * 10**digits))
            step = 700 if digits == 9 else 1  # a double cannot part single nanoseconds
            for ticks in range(first, first + 4 * step, step):
                seconds = f"{ticks // 10**digits:02}" + f".{ticks % 10**digits:0{digits}}" * bool(
                    digits
                )
                cells.append(f"{day}{rng.choice(list(marks))}0{hour}:30:{seconds}{zone}")
        return cells

    return draw


def endless(draw):
    return lambda rng: [*draw(rng), "infinity", "-infinity"]


def clocks(digits, zones=("",)):
    return lambda rng: (
        [cell[11:] for cell in moments(digits, zones)(rng)] + ["24:00:00"] * (digits == 6)
    )


def just(*cells):
    return lambda rng: list(cells)


def iso_text(rng):
    zones = ("", "Z", "+02:00", "-0330", " +01", " UTC")
    odd = ["2024-11-03", "2024-11-03 9:30", " 2024-11-03 04:00 ", "", "NA", "?"]
    return [*moments(6, zones, " T")(rng), *moments(0, zones, "T")(rng), *odd]


def with_blanks(draw):
    return lambda rng: [*draw(rng), ""]


_OFFSETS = ("+00", "-05", "+05:30")
_UUIDS = just(*(f"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a1{n}" for n in range(4)))
_BOOLEANS = just("true", "false")
_MOODS = just("sad", "Sad", "gone")

# Each is a declaration, and what draws the texts that are inserted into it.
COLUMN_TYPES = {
    "sqlite": [
        ("INTEGER", with_blanks(integers)),
        ("BIGINT", with_blanks(wide_integers)),
        ("REAL", with_blanks(numbers)),
        ("DOUBLE", just("9e999", "-9e999", "1.5", "2")),
        ("NUMERIC", with_blanks(numbers)),
        ("DECIMAL(6, 2)", with_blanks(prices)),
        ("BOOLEAN", just("0", "1", "")),
        ("TEXT", words),
        ("VARCHAR(9)", with_blanks(prices)),
        ("TEXT COLLATE NOCASE", words),
        ("TEXT COLLATE RTRIM", words),
        ("", words),
        ("DATE", with_blanks(days)),
        ("DATETIME", iso_text),
        ("TIMESTAMP", moments(9, marks="T")),
        ("TIME", clocks(3)),
    ],
    "duckdb": [
        *((kind, integers) for kind in ("SMALLINT", "INTEGER")),
        *((kind, just("0", "1", "2", "127")) for kind in ("TINYINT", "UTINYINT", "USMALLINT")),
        *((kind, wide_integers) for kind in ("BIGINT", "HUGEINT")),
        *((kind, just("0", "5", "4000000000")) for kind in ("UINTEGER", "UBIGINT", "UHUGEINT")),
        *((kind, floats) for kind in ("FLOAT", "DOUBLE")),
        ("DECIMAL(6, 2)", prices),
        ("DECIMAL(8, 8)", fractions),
        ("DECIMAL(38, 22)", numbers),
        ("BOOLEAN", _BOOLEANS),
        *((kind, words) for kind in ("VARCHAR", "VARCHAR COLLATE NOCASE")),
        ("ENUM('sad', 'Sad', 'gone')", _MOODS),
        ("UUID", _UUIDS),
        ("JSON", just("{}", "[1]", "1.0", "1")),
        ("DATE", endless_days),
        ("TIMESTAMP_S", moments(0)),
        ("TIMESTAMP_MS", moments(3)),
        ("TIMESTAMP", endless(moments(6))),
        ("TIMESTAMP_NS", moments(9)),
        ("TIMESTAMPTZ", endless(moments(6, _OFFSETS))),
        ("TIME", clocks(6)),
        ("TIME_NS", clocks(9)),
        ("TIMETZ", clocks(3, _OFFSETS)),
    ],
    "postgresql": [
        *((kind, integers) for kind in ("smallint", "integer")),
        ("bigint", wide_integers),
        ("oid", just("0", "5", "400000")),
        *((kind, floats) for kind in ("real", "double precision", "numeric")),
        *((kind, prices) for kind in ("numeric(6, 2)", "money", "price")),
        ("interval", just("1 day", "24:00:00.000001", "1 mon", "30 days 1 s", "-999 s", "1 year")),
        ("boolean", _BOOLEANS),
        *((kind, words) for kind in ("text", "varchar(9)", "char(9)", "name")),
        ("text COLLATE any_case", words),
        ('"char"', just("a", "A", "b")),
        ("mood", _MOODS),
        ("uuid", _UUIDS),
        ("inet", just("10.0.0.1", "10.0.0.0/8", "::1")),
        *((kind, just("{}", "[1]", "1.0", '"a"')) for kind in ("json", "jsonb")),
        ("date", endless_days),
        ("timestamp(0)", moments(0)),
        ("timestamp", endless(moments(6))),
        ("timestamptz", endless(moments(6, _OFFSETS))),
        ("time", clocks(6)),
        ("timetz", clocks(3, _OFFSETS)),
    ],
}
