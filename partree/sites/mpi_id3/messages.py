"""A level's two messages, as 4-byte words: count tables up, and choices down."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.data.schema import Column, Schema
from partree.kernels.multiway import DENSE, Choices

Words = NDArray[np.int32]

FINISHED = np.empty(0, np.int32)
REFUSED = np.zeros(1, np.int32)  # the reason follows. A level's choices are at least two words


def pack_choices(choices: Choices) -> Words:
    return np.concatenate(choices)


def unpack_choices(words: Words, nodes: int) -> Choices:
    return Choices(*np.split(words, [nodes, 2 * nodes]))


def spell_out_tables(words: Words, schema: Schema) -> list[dict[str, Any]]:
    """For each open node, {column: {value: {class: rows}}}. Read from the words that are sent."""
    slots = [(c.name, _value_name(c, code)) for c in schema.columns for code in range(c.n_codes)]
    classes, tables, start = schema.target.classes, [], 0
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
        while name in column.categories:
            name = f"({name})"
        return name
    return column.categories[code] if column.is_categorical else f"bin {code}"
