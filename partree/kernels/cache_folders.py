"""Where compiled kernels are kept, and when an old folder of them is deleted.

A folder is named `kernels-TARGET-SOURCES`, by two digests:

- TARGET covers the processor, numba's settings, and the versions of Python and the compiler.
- SOURCES covers the text of every kernel file, since a kernel holds helpers from other files.

Each install that uses a folder leaves a mark in it, which its running processes keep locked.
"""

import fcntl
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

import llvmlite
import numba
import numpy as np
from numba.core.registry import cpu_target

UNUSED_SECONDS = 30 * 24 * 3600  # after which any install may delete a folder
_FOLDER_NAME = re.compile(r"kernels-[0-9a-f]{16}(-[0-9a-f]{16})?")  # older ones have one digest
# These leave the code as it is, and may differ from rank to rank. Any other setting counts.
_IRRELEVANT_SETTING = re.compile("CACHE|THREAD|CUDA|GDB|COLOR|WARN|HELP|DUMP")


def read_sources(package: Path) -> dict[str, bytes]:
    """Read each module's text, by its name within the package: `scoring`, or `sub.module`."""
    sources = {}
    for folder, subfolders, files in os.walk(package):
        subfolders[:] = set(subfolders) - {"__pycache__"}
        for path in (Path(folder, name) for name in files):
            if path.suffix == ".py" and path.stem.isidentifier():
                parts = path.relative_to(package).with_suffix("").parts
                sources[".".join(parts)] = path.read_bytes()
    return dict(sorted(sources.items()))


def folder_name(sources: dict[str, bytes]) -> str:
    numba.config.reload_config()  # as numba does before it compiles
    settings = [
        (name, value)
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not name.startswith("_") and not _IRRELEVANT_SETTING.search(name)
    ]
    processor = cpu_target.target_context.codegen().magic_tuple()  # its system, name and features
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    return f"kernels-{_digest((processor, settings, versions))}-{_digest(sources)}"


def find_folders(package: Path, name: str) -> tuple[Path | None, list[Path]]:
    """Return the first folder of this name that can be written, and those that can only be read."""
    writable, read_only = None, []
    for folder in (parent / name for parent in _parents(package)):
        if writable is None:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            writable = writable or folder
        elif os.access(folder, os.R_OK):
            read_only.append(folder)
    return writable, read_only


def mark_in_use(folder: Path, package: Path) -> None:
    """Leave this install's mark in the folder, and lock it for as long as this process lives.

    The mark's descriptor is never closed, since that would release the lock.
    """
    with suppress(OSError):  # a full disk, another user's mark, or a file system with no locks
        mark = os.open(folder / _mark_name(package), os.O_RDWR | os.O_CREAT, 0o666)
        os.utime(mark)
        fcntl.flock(mark, fcntl.LOCK_SH | fcntl.LOCK_NB)


def clear_old_folders(current: Path, package: Path) -> None:
    """Delete the folders beside `current` that are superseded or long unused, and not locked."""
    for folder in current.parent.glob("kernels-*"):
        if folder == current or not _FOLDER_NAME.fullmatch(folder.name):
            continue
        with suppress(OSError), ExitStack() as held:
            marks = list(folder.glob("*.install"))
            if _is_superseded(folder, marks, current, package) or _is_long_unused(folder):
                for mark in marks:  # this fails if a job is running, or if we cannot tell
                    fcntl.flock(held.enter_context(mark.open("r+")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                shutil.rmtree(folder)


def _is_superseded(folder: Path, marks: list[Path], current: Path, package: Path) -> bool:
    """Say whether `folder` has an earlier text of this install's kernels, used by no other."""
    same_target = folder.name.split("-")[1] == current.name.split("-")[1]
    # Two read-only container images may each have a different partree at the same path.
    changes_in_place = os.access(package, os.W_OK)
    return same_target and changes_in_place and marks == [folder / _mark_name(package)]


def _is_long_unused(folder: Path) -> bool:
    """Say whether nothing in the folder has been written or read for UNUSED_SECONDS.

    Reading counts too, since a user who cannot write here leaves no mark.
    """
    files = [path.stat() for path in folder.rglob("*") if path.is_file()]
    times = [max(file.st_atime, file.st_mtime) for file in files]
    return max([folder.stat().st_mtime, *times]) < time.time() - UNUSED_SECONDS


def _parents(package: Path) -> Iterator[Path]:
    """Yield the places where a cache folder may be, in order of preference."""
    if numba.config.CACHE_DIR:
        yield Path(numba.config.CACHE_DIR).absolute()
    yield package / "__pycache__"
    with suppress(RuntimeError):  # a container's user may have no home
        yield Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "partree").absolute()


def _mark_name(package: Path) -> str:
    return f"{_digest(str(package.resolve()))}.install"


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]
