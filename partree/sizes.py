"""Amounts of memory, as they are typed and printed."""

import math
import re

from partree.errors import InputError

_PREFIXES = "KMGT"
_SIZE = re.compile(rf"(\d+(?:\.\d+)?) ?(?:([{_PREFIXES}])(i?))?B?", re.IGNORECASE)
_LEAST_BYTES = 10_000  # a smaller number was surely meant in some other unit


def parse_size(given: object) -> int:
    """Return a size in bytes. 500M and 500MB use powers of 1,000, and 500Mi and 500MiB of 1,024."""
    match = _SIZE.fullmatch(str(given).strip())
    if match is None:
        raise InputError(f"bad memory {given!r}: write a size such as 500M or 2.5G")
    number, prefix, is_binary = match.groups()
    power = _PREFIXES.index(prefix.upper()) + 1 if prefix else 0
    size = float(number) * (1024 if is_binary else 1000) ** power
    if size < _LEAST_BYTES:
        raise InputError(f"bad memory {given!r}: that is {size:,.0f} bytes, and the least is 10K")
    return round(min(size, 2**62))


def format_size(size: int) -> str:
    """Write a size such as 2.5G, rounded up to three figures so that it is enough if typed back."""
    power = min(max((len(str(size)) - 1) // 3, 1), len(_PREFIXES))
    unit = 10 ** max(len(str(size)) - 3, 0)
    return f"{math.ceil(size / unit) * unit / 1000**power:g}{_PREFIXES[power - 1]}"
