"""Config files: TOML, with paths that start from the file's own folder."""

import glob
import re
import tomllib
from pathlib import Path
from typing import Any
from urllib.parse import quote

from partree.errors import InputError


def read_toml(path: Path) -> dict[str, Any]:
    """A config file's keys. `max-depth`, as the flag is typed, means `max_depth`."""
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}") from None
    return {key.replace("-", "_"): value for key, value in document.items()}


def patterns_from(folder: Path, named: Any) -> list[str]:
    """A config's `data`, as paths or globs that start from its folder, whose name is no glob."""
    patterns = []
    for item in named if isinstance(named, list) else [named]:
        if "://" in str(item):
            relative_file = re.compile(r"^sqlite:///(?![/~])")
            patterns.append(relative_file.sub(f"sqlite:///{quote(str(folder))}/", item))
            continue
        path = Path(str(item)).expanduser()
        is_literal = (folder / path).exists() or not re.search(r"[*?[]", str(path))
        patterns.append(str((folder if is_literal else Path(glob.escape(str(folder)))) / path))
    return patterns
