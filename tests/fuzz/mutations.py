"""Ways to damage a file: as bytes, as a document of nested values, or as an array."""

import copy
import json
import math
import tomllib
from datetime import date

import numpy as np

_NUMBERS = (
    -1, 0, 1, 2, 3, 7, 1000, 2**31 - 1, 2**31, -(2**31), 2**53, 2**63 - 1, 2**63, 2**64, 10**400,
    -0.0, 0.5, -1.5, 5e-324, 1e-300, 1e18, 1e308, -1e308, math.inf, math.nan,
)  # fmt: skip
_TEXTS = (
    "", " ", "x", "inf", "-1", "\0", "a\nb", "é\U0001f333", "x" * 5000, "$\\bad{$", "<b>&'\"",
    "~no-such-user", "*", "[", "{0}%s",
)  # fmt: skip
_OTHERS = (None, True, False, [], [[]], [0], ["x"], {}, {"x": 1})
_DEPTHS = (40, 400, 900, 100_000)
_NESTED = "NESTED HERE"  # replaced in the text, since no encoder would write such depths


def mutate_bytes(content, chance):
    """Flip a bit, or cut, drop, zero, repeat or overwrite a run of bytes."""
    start = chance.randrange(len(content))
    stop = min(start + chance.choice((1, 1, 2, 8, 64, 512)), len(content))
    before, run, after = content[:start], content[start:stop], content[stop:]
    flipped = bytes([run[0] ^ 1 << chance.randrange(8)]) + run[1:]
    runs = (flipped, flipped, flipped, b"", bytes(len(run)), run * 2, chance.randbytes(len(run)))
    return before if chance.random() < 0.1 else before + chance.choice(runs) + after


def mutate_document(document, chance):
    """A copy with one value replaced, nudged, dropped, repeated or swapped with another.

    Each path of keys is as likely as any other, so long arrays do not crowd out single values.
    """
    document, places = copy.deepcopy(document), {}
    _list_places(document, (), places)
    alike = chance.choice(list(places.values()))
    parent, key = chance.choice(alike)
    value, way = parent[key], chance.random()
    if way < 0.1:
        del parent[key]
    elif way < 0.15 and isinstance(parent, list):
        parent.insert(key, value)
    elif way < 0.15:
        parent["unknown"] = _NESTED
    elif way < 0.3:
        other, other_key = chance.choice(alike)
        parent[key], other[other_key] = other[other_key], value
    elif way < 0.45:
        parent[key] = chance.choice((_NESTED, *_OTHERS, *_NUMBERS[:3], *_TEXTS[:3]))
    else:
        parent[key] = _of_the_same_type(value, chance)
    return document


def mutate_json(content, chance):
    if chance.random() < 0.25:
        return mutate_bytes(content, chance)
    return as_json(mutate_document(json.loads(content), chance), chance)


def mutate_toml(content, chance):
    if chance.random() < 0.25:
        return mutate_bytes(content, chance)
    return as_toml(mutate_document(tomllib.loads(content.decode()), chance), chance)


def mutate_array(array, chance):
    """A copy with one item changed, or with another length, shape or type."""
    flat, way = array.flatten(), chance.random()
    if way < 0.3 or not array.size:
        longer = np.concatenate([np.atleast_1d(array)] * 2)
        retyped = array.astype(chance.choice(("i1", "i4", "i8", ">i4", "f4", "f8", "?", "U3")))
        shorter = np.atleast_1d(array)[: chance.choice((0, -1))]
        return chance.choice((shorter, longer, retyped, flat, array[np.newaxis], array.T))
    place = chance.randrange(flat.size)
    value = _of_the_same_type(flat[place].item(), chance)
    flat[place] = np.array(min(value, 1e308)).astype(flat.dtype)  # which may wrap around
    return flat.reshape(array.shape)


def as_json(document, chance):
    return _with_nesting(json.dumps(document), '{"a":', chance)


def as_toml(document, chance):
    text = "".join(f"{json.dumps(key)} = {_toml(value)}\n" for key, value in document.items())
    return _with_nesting(text, "{a=", chance)


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {_toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if value is None:  # which TOML lacks. It has dates, which JSON lacks
        return "1979-05-27"
    return str(value) if isinstance(value, float | date) else json.dumps(value, ensure_ascii=False)


def _with_nesting(text, table_opening, chance):
    depth = chance.choice(_DEPTHS)
    opening, closing = chance.choice((("[", "]"), (table_opening, "}")))
    return text.replace(f'"{_NESTED}"', f"{opening * depth}1{closing * depth}").encode()


def _list_places(parent, path, places):
    for key, value in parent.items() if isinstance(parent, dict) else enumerate(parent):
        own = (*path, key if isinstance(key, str) else None)
        places.setdefault(own, []).append((parent, key))
        if isinstance(value, dict | list):
            _list_places(value, own, places)


def _of_the_same_type(value, chance):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return chance.choice((value + 1, value - 1) if chance.random() < 0.3 else _NUMBERS)
    if isinstance(value, str):
        return chance.choice((value.upper(), value[:-1], *_TEXTS))
    if isinstance(value, list):
        return chance.choice(([], value[::-1], value[:1], value * 2, [*value, "x"], [*value, 1]))
    return chance.choice((*_NUMBERS, *_TEXTS, *_OTHERS))
