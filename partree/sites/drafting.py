"""Draft an agreement from a sample table, for people to read and edit."""

from typing import Any

import msgspec
import tomli_w

from partree.data.inference.categories import are_integers, typed_classes
from partree.data.schema import Column, Schema
from partree.options import Options, is_given
from partree.sites.agreement import READING_KEYS, TREE_KEYS

DEFAULT_DEPTH = 6
_WIDTH = 100

_DRAFT = """\
# Every party holds this file and the certificates that it names. Paths start from its folder.
# Sites connect to this address. The coordinator listens there, unless it is given --listen.
{head}
# A site's counts leave it only under masks, which cancel in the sum. That needs three sites.
masks = true

# Each party makes its own certificate, with: partree keygen NAME
[sites]
{sites}
# Options of partree train. A site answers nothing about nodes below max_depth.
[train]
{train}
# A site reads no other column, and stops if it has a category that is not listed here.
# These categories are those of a sample, so add any that it lacks. Earlier columns win ties.
# To have a column counted only in fixed bins, write: {{ kind = "numeric", edges = [18, 40, 65] }}
[columns]
{columns}"""


def draft_agreement(
    schema: Schema, options: Options, address: str, coordinator: str, sites: dict[str, str]
) -> str:
    """Return the text of an agreement for a table with this schema.

    `options` are as the user gave them, without the algorithm's defaults. `coordinator` and the
    values of `sites` are the paths of certificates.
    """
    given = {key: getattr(options, key) for key in TREE_KEYS + READING_KEYS}
    target = schema.target
    given |= {"target": target.name, "weight": target.weight, "exposure": target.exposure}
    given["max_depth"] = DEFAULT_DEPTH if options.max_depth is None else options.max_depth
    for key in ("class_weight", "attribute_costs"):
        given[key] = dict(given[key]) if isinstance(given[key], tuple) else given[key]
    train = {key: msgspec.to_builtins(value) for key, value in given.items() if is_given(value)}
    columns: dict[str, Any] = {column.name: _described(column) for column in schema.columns}
    columns |= dict.fromkeys(target.numeric_columns, "numeric")
    if not target.is_numeric:
        columns[target.name] = typed_classes(target).to_pylist()
    return _DRAFT.format(
        head=_lines({"address": address, "coordinator": coordinator}),
        sites=_lines(sites),
        train=_lines(train),
        columns=_lines(columns),
    )


def _described(column: Column) -> Any:
    """A column's value in [columns]: its kind, or the list of its categories."""
    if not column.is_categorical:
        return column.kind
    return list(map(int if are_integers(column.categories) else str, column.categories))


def _lines(table: dict[str, Any]) -> str:
    """Write TOML with one line for each key, where it fits. tomli_w gives each item a line."""
    lines = []
    for key, value in table.items():
        if isinstance(value, dict):
            pairs = ", ".join(tomli_w.dumps({k: v}).strip() for k, v in value.items())
            lines.append(f"{key} = {{ {pairs} }}\n")
            continue
        long = tomli_w.dumps({key: value})
        first, *rest = long.split("\n")[:-1]  # for a list, `rest` has its items and then "]"
        short = first + " ".join(map(str.strip, rest[:-1])).removesuffix(",") + "]\n"
        lines.append(short if rest and len(short) <= _WIDTH else long)
    return "".join(lines)
