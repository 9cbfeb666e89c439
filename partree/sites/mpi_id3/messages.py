"""A level's two messages, as int32 words: count tables go up, and choices come down.

kernels/multiway.py says how a table is packed. In place of choices, the coordinator may send
FINISHED or REFUSED, which a site tells from them by their length.
"""

from typing import Any

import numpy as np

from partree.data.schema import Column, Schema
from partree.kernels.arrays import Ints
from partree.kernels.multiway import DENSE, Choices

FINISHED = np.empty(0, np.int32)
REFUSED = np.zeros(1, np.int32)  # the reason follows. A level's choices are at least two words


def pack_choices(choices: Choices) -> Ints:
    return np.concatenate(choices)


def unpack_choices(words: Ints, nodes: int) -> Choices:
    return Choices(*np.split(words, [nodes, 2 * nodes]))


def spell_out_tables(words: Ints, schema: Schema) -> list[dict[str, Any]]:
    """Unpack tables for a site's audit: for each open node, {column: {value: {class: rows}}}."""
    slots = [(c.name, _value_name(c, code)) for c in schema.columns for code in range(c.n_codes)]
    classes = schema.target.classes
    tables, start = [], 0
    while start < len(words):
        if words[start] == DENSE:
            body = words[start + 1 :][: len(slots) * len(classes)]
            pairs = np.column_stack([np.flatnonzero(body), body[body != 0]])
        else:
            body = words[start + 1 :][: 2 * words[start]]
            pairs = body.reshape(-1, 2)
        table: dict[str, Any] = {}
        for cell, count in pairs.tolist():
            column, value = slots[cell // len(classes)]
            table.setdefault(column, {}).setdefault(value, {})[classes[cell % len(classes)]] = count
        tables.append(table)
        start += 1 + len(body)
    return tables


def _value_name(column: Column, code: int) -> str:
    if code == column.missing_code:
        name = "(missing)"
        while name in column.categories:  # a real category may have that name
            name = f"({name})"
        return name
    return column.categories[code] if column.is_categorical else f"bin {code}"
