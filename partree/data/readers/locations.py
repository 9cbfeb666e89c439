"""Parse database URIs. This module loads no driver."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from partree.configs import expanded
from partree.errors import InputError, find_passwords, require_extra, without_passwords

_SCHEME = re.compile(r"([A-Za-z][\w+]+)://")
_QUERY_MARK = "query="
_NEEDS_ENCODING = re.compile(r"[@/\s]|%(?![0-9A-Fa-f]{2})|%00")


@dataclass(frozen=True)
class Database:
    """A database, and either the table or the query to read from it."""

    uri: str = field(repr=False)  # without its fragment
    table: str | None
    query: str | None

    def __str__(self) -> str:
        return f"{without_passwords(self.uri)}#{self.table or 'query'}"

    @property
    def file(self) -> Path | None:
        """SQLite's file, or None for a server.

        Three slashes lead a relative path, four an absolute.
        """
        is_sqlite = self.uri.startswith("sqlite:")
        return expanded(unquote(self.uri.removeprefix("sqlite:///"))) if is_sqlite else None

    def require_driver(self) -> None:
        require_extra("databases", f"adbc_driver_{'sqlite' if self.file else 'postgresql'}")


def is_uri(name: str) -> bool:
    return _SCHEME.match(name) is not None


def parse_database(name: str) -> Database:
    """Parse a URI that ends in #TABLE, or in the fragment that `with_query` adds."""
    if not name.startswith(("sqlite:///", "postgresql://", "postgres://")):
        raise InputError(
            f"cannot read a URI that starts with {name.partition('//')[0]}//. A database is "
            "sqlite:///FILE#TABLE or postgresql://USER@HOST/DATABASE#TABLE"
        )
    for lead, password in find_passwords(name):
        if "@" in lead or _NEEDS_ENCODING.search(password):  # libpq would quote it in its error
            raise InputError(
                "in a URI's user name and password, write @ as %40, / as %2F, % as %25 and a space "
                "as %20"
            )
    uri, _, fragment = name.rpartition("#")
    in_password = "#" not in without_passwords(name)
    if not uri or not fragment or in_password:
        raise InputError(f"a URI names no table. Pass --query, or add #TABLE to {name}")
    if fragment.startswith(_QUERY_MARK):
        return Database(uri, None, unquote(fragment.removeprefix(_QUERY_MARK)))
    return Database(uri, unquote(fragment), None)


def with_query(names: list[str], query: str | None) -> list[str]:
    """Give the query to each database that names no table."""
    if query is None:
        return names
    takers = [name for name in names if is_uri(name) and "#" not in without_passwords(name)]
    if not takers:
        raise InputError("--query needs a database URI with no #TABLE")
    return [f"{name}#{_QUERY_MARK}{quote(query)}" if name in takers else name for name in names]


def refuse_passwords(names: Iterable[str]) -> None:
    for name in names:
        if is_uri(name) and find_passwords(name):
            raise InputError(
                "a URI has a password in it, which other ranks would see. Put it in ~/.pgpass, "
                "in the file that PGPASSFILE names, or in PGPASSWORD"
            )
