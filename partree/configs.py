"""Config files: TOML, with paths that start from the file's own folder."""

import errno
import glob
import os
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from partree.errors import InputError

_MOST_DEPTH = 8  # the deepest setting, a swept list of pairs, has 4
_LONG_DOTTED_KEY = re.compile(r"^[ \t[]*(?:[\w-]+ *\. *){32}", re.MULTILINE)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a config file's keys. `max-depth`, as the flag is typed, is read as `max_depth`."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _LONG_DOTTED_KEY.search(text):  # tomllib needs memory by the square of its length
            raise RecursionError
        document = tomllib.loads(text)
        if is_too_deep(document):
            raise RecursionError
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to be a config") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}") from None
    for key, value in document.items():
        if any("\0" in item for item in _as_list(value) if isinstance(item, str)):
            raise InputError(f"in {path}, {key} has a null character")
    return {key.replace("-", "_"): value for key, value in document.items()}


def is_too_deep(value: object, depth: int = 0) -> bool:
    """Return whether lists and tables are nested further than any setting needs."""
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == _MOST_DEPTH or any(is_too_deep(item, depth + 1) for item in items)


def path_from(folder: Path, name: str) -> Path:
    """Return the path that a config in `folder` means by `name`."""
    path = folder / expanded(name)
    _exists(path)  # to refuse a name that is too long
    return path


def patterns_from(folder: Path, named: Any) -> list[str]:
    """Turn a config's `data` into paths, globs or URIs that start from the config's folder.

    `named` is one name or a list. Any `*`, `?` or `[` in the folder's own name is taken literally.
    """
    patterns = []
    for item in _as_list(named):
        if isinstance(item, dict | list):
            raise InputError(f"a path should be text, and not {item!r}")
        if "://" in str(item):
            relative_file = re.compile(r"^sqlite:///(?![/~])")
            patterns.append(relative_file.sub(f"sqlite:///{quote(str(folder))}/", item))
            continue
        path = expanded(str(item))
        is_literal = _exists(folder / path) or not re.search(r"[*?[]", str(path))
        patterns.append(str((folder if is_literal else Path(glob.escape(str(folder)))) / path))
    return patterns


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        if error.errno == errno.ENAMETOOLONG:
            raise InputError(f"cannot use {path}: {error.strerror}") from None
        return False  # it may be another site's, and whoever opens it will say what is wrong


def expanded(name: str) -> Path:
    """Expand a leading ~. As in a shell, a ~name that is no user's stays as it is."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
