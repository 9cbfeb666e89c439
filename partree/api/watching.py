"""The arguments of `train` that watch over a run, and have no part in its tree."""

import os
from pathlib import Path
from typing import Any

import msgspec

from partree.data.given import Data, Paths
from partree.data.readers.files import local_files
from partree.options import Timeout, convert
from partree.outputs import check_writable


class Watch(msgspec.Struct, frozen=True):
    timeout: Timeout | None = None
    trace: str | None = None


def parse_watch(timeout: Any, trace: Any, inputs: list[Data]) -> Watch:
    """Refuses a trace that could not be written, before the run that it would waste."""
    timeout = timeout.tolist() if hasattr(timeout, "tolist") else timeout  # a NumPy scalar
    trace = os.fspath(trace) if isinstance(trace, os.PathLike) else trace
    watch = convert({"timeout": timeout, "trace": trace}, Watch)
    if watch.trace:
        names = [name for each in inputs if isinstance(each, Paths) for name in each.names]
        check_writable(Path(watch.trace), local_files(names) if names else [])
    return watch
