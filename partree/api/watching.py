"""`timeout` and `trace`: the arguments of `train` that watch a run, and do not affect its tree."""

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
    """Check the arguments. A trace that could not be written is refused now, before the run."""
    timeout = timeout.tolist() if hasattr(timeout, "tolist") else timeout  # a NumPy scalar
    trace = os.fspath(trace) if isinstance(trace, os.PathLike) else trace
    watch = convert({"timeout": timeout, "trace": trace}, Watch)
    if watch.trace:
        names = [name for each in inputs if isinstance(each, Paths) for name in each.names]
        check_writable(Path(watch.trace), local_files(names) if names else [])
    return watch
