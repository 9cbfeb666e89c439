"""Weka's ARFF files, whose header declares each column's kind."""

import functools
import io
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from partree.data.dialect import Dialect
from partree.data.readers.frames import Frame
from partree.data.readers.java_dates import date_parser
from partree.errors import InputError

WEIGHT_COLUMN = "instance weight"

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# A comment, a quoted value, a mark, a bare value, or a quote that is not closed.
_TOKEN = re.compile(rf"""%.*|{_QUOTED}|[{{}},]|[^\s{{}},'"]+|['"]""")
_NEEDS_TOKENS = re.compile(r"""[\s{}'"%]""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_ESCAPE = re.compile(r"\\([0-7]{1,3}|u[0-9a-fA-F]{4}|.)")
_CONTROLS = {"t": "\t", "n": "\n", "r": "\r", "b": "\b", "f": "\f"}
_MISSING = ("?", "")


class _Attribute(NamedTuple):
    name: str
    type: pa.DataType
    convert: Callable[[str], Any]  # raises ValueError or KeyError
    expected: str  # in words, for a message
    zero: Any  # its value in a sparse row that leaves it out


class _Lines:
    """Yields the lines that are neither empty nor comments. `number` is that of the latest."""

    def __init__(self, text: io.TextIOWrapper) -> None:
        self._text = text
        self.number = 0

    def __iter__(self) -> Iterator[str]:
        for line in self._text:
            self.number += 1
            if (line := line.strip()) and not line.startswith("%"):
                yield line


def open_arff(path: Path, dialect: Dialect) -> Frame:
    """Read the whole file into memory. Row weights, if any, become the column WEIGHT_COLUMN."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), dialect.encoding or "utf-8-sig") as text:
            lines = _Lines(text)
            attributes = _read_header(lines)
            rows = [_read_row(line, attributes) for line in lines]
    except UnicodeError:
        raise InputError(f"cannot decode {path}: name its encoding with --encoding") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except ValueError as error:
        raise InputError(f"cannot read {path} as ARFF, at line {lines.number}: {error}") from None
    columns = {
        each.name: pa.array([row[place] for row in rows], each.type)
        for place, each in enumerate(attributes)
    }
    if all(row[-1] is None for row in rows):
        return Frame(columns, str(path))
    if WEIGHT_COLUMN in columns:
        raise InputError(f"{path} has row weights, and an attribute {WEIGHT_COLUMN!r}: rename it")
    weights = pa.array([row[-1] for row in rows], pa.float64()).fill_null(1.0)
    frame = Frame(columns | {WEIGHT_COLUMN: weights}, str(path))
    frame.weight_column = WEIGHT_COLUMN
    return frame


def _read_header(lines: _Lines) -> list[_Attribute]:
    attributes: dict[str, _Attribute] = {}
    for line in lines:
        if line.lower().startswith("@data") and attributes:
            return list(attributes.values())
        if line.lower().startswith("@relation"):
            continue
        if not (declared := _ATTRIBUTE.fullmatch(line)):
            raise ValueError(f"expected @attribute with a name and a type, not {line[:40]!r}")
        name, kind = declared[1].strip("'\""), _tokens(declared[2])
        if name in attributes:
            raise ValueError(f"there are two attributes named {name!r}")
        attributes[name] = _attribute(name, kind)
        if pa.types.is_list(attributes[name].type):
            _skip_relation(name, lines)
    raise ValueError("the file ends with no @data line")


def _skip_relation(name: str, lines: _Lines) -> None:
    """Skip the attributes that are nested in a relational one."""
    for line in lines:
        if line.lower().startswith("@end") and line[len("@end") :].strip(" \t'\"") == name:
            return
    raise ValueError(f"the relational attribute {name!r} has no @end")


def _attribute(name: str, kind: list[str]) -> _Attribute:
    """Describe an attribute, from the tokens that declare its type."""
    word = kind[0].lower().partition("[")[0] if kind else ""
    if word in ("numeric", "real", "integer"):  # Weka ignores a range, and does not round
        return _Attribute(name, pa.float64(), float, "a number", 0.0)
    if word == "string":
        return _Attribute(name, pa.string(), str, "text", "0")
    if word == "relational":  # as a list, it is refused by name unless it is ignored
        return _Attribute(name, pa.list_(pa.string()), str.splitlines, "rows", [])
    if word == "date":
        pattern = " ".join(map(_unquoted, kind[1:])) or None
        parse = functools.cache(date_parser(pattern))
        return _Attribute(name, pa.timestamp("us"), parse, f"a date as {pattern or 'in ISO'}", 0)
    if word == "{" and kind[-1] == "}":
        values = {value: value for value in map(_unquoted, filter(None, _cells(kind[1:-1])))}
        first = next(iter(values), None)
        return _Attribute(name, pa.string(), values.__getitem__, "a value that it declares", first)
    raise ValueError(f"attribute {name!r} has the unknown type {' '.join(kind)[:40]!r}")


def _read_row(line: str, attributes: list[_Attribute]) -> list[Any]:
    """Return a value for each attribute, and then the row's weight or None."""
    if not _NEEDS_TOKENS.search(line):
        return [*_dense_row(line.split(","), attributes), None]
    tokens, weight = _tokens(line), None
    while tokens[-1:] == [","] and "}" in tokens:
        tokens.pop()
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        try:
            weight = float(tokens[-2])
        except ValueError:
            raise ValueError(f"the row's weight {tokens[-2]!r} is not a number") from None
        tokens = tokens[: -4 if tokens[-4] == "," else -3]
    is_sparse = tokens[:1] == ["{"] and tokens[-1] == "}"
    tokens = tokens[1:-1] if is_sparse else tokens
    if "{" in tokens or "}" in tokens:
        raise ValueError("a brace is out of place. Quote a value that has one")
    read = _sparse_row if is_sparse else _dense_row
    return [*read(_cells(tokens), attributes), weight]


def _dense_row(cells: list[str], attributes: list[_Attribute]) -> list[Any]:
    # To Weka, commas in a run are one. Where an empty cell makes the row complete, it is missing.
    if len(cells) > len(attributes):
        cells = list(filter(None, cells))
    if len(cells) != len(attributes):
        values = "1 value" if len(cells) == 1 else f"{len(cells)} values"
        raise ValueError(f"the row has {values}, and the header has {len(attributes)} attributes")
    return list(map(_value, cells, attributes))


def _sparse_row(cells: list[str], attributes: list[_Attribute]) -> list[Any]:
    row, cells = [each.zero for each in attributes], list(filter(None, cells))
    if len(cells) % 2:
        raise ValueError("a sparse row must have pairs of an index and a value")
    for index, cell in zip(cells[::2], cells[1::2], strict=True):
        if not index.isdecimal() or int(index) >= len(row):
            raise ValueError(f"{index!r} is not an attribute's index, from 0 to {len(row) - 1}")
        row[int(index)] = _value(cell, attributes[int(index)])
    return row


def _value(cell: str, attribute: _Attribute) -> Any:
    if cell in _MISSING:
        return None
    word = _unquoted(cell)
    try:
        return attribute.convert(word)
    except (KeyError, ValueError, OverflowError):
        raise ValueError(
            f"attribute {attribute.name!r} has {word!r}, which is not {attribute.expected}"
        ) from None


def _tokens(line: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(line) if not token.startswith("%")]
    if "'" in tokens or '"' in tokens:
        raise ValueError("a quote is not closed")
    return tokens


def _cells(tokens: list[str]) -> list[str]:
    """Group tokens into cells, which commas or spaces separate.

    Two commas enclose an empty cell.
    """
    cells = []
    for before, token in zip([",", *tokens], [*tokens, ","], strict=True):
        if token != ",":
            cells.append(token)
        elif before == ",":
            cells.append("")
    return cells


def _unquoted(token: str) -> str:
    return _ESCAPE.sub(_unescaped, token[1:-1]) if token[0] in "'\"" else token


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)
