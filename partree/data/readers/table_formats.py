"""Refuse Delta Lake, Iceberg and Hudi tables.

They keep the files of deleted and overwritten rows, and only their logs say which files count.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from partree.errors import InputError

_ICEBERG_VERSION = re.compile(r"(v\d+|\d+-[-0-9a-f]+)(\.gz)?\.metadata\.json(\.gz)?")


def refuse_table_formats(folders: Iterable[Path]) -> None:
    """Raise an InputError if any of the folders is such a table, or lies inside one."""
    resolved = [folder.resolve() for folder in dict.fromkeys(folders)]
    for folder in dict.fromkeys(above for each in resolved for above in (each, *each.parents)):
        if name := _format_of(folder):
            raise InputError(
                f"{folder} is {name} table, whose files may hold rows that were deleted or "
                "overwritten. Read it with that format's own library, and pass the result as a "
                "table or save it as plain Parquet"
            )


def _format_of(folder: Path) -> str | None:
    if _names_in(folder / "_delta_log"):
        return "a Delta Lake"
    if _names_in(folder / ".hoodie"):
        return "a Hudi"
    if any(map(_ICEBERG_VERSION.fullmatch, _names_in(folder / "metadata"))):
        return "an Iceberg"
    return None


def _names_in(folder: Path) -> list[str]:
    try:
        return [path.name for path in folder.iterdir()]
    except OSError:
        return []
