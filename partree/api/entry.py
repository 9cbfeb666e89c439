"""`partree.train` and `update`: on this process, on the caller's ranks, or on new ranks."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from numbers import Integral
from pathlib import Path
from typing import Any

from partree.api.job import train_on_new_ranks
from partree.api.model import Model
from partree.api.ranks import parse_ranks
from partree.api.training import Progress, train_on
from partree.api.updating import update_on
from partree.api.validation import split_off_validation
from partree.api.watching import parse_watch
from partree.comm.communicator import Communicator
from partree.comm.traces import tracing, write_trace
from partree.comm.world import adopt
from partree.data.given import as_data
from partree.errors import InputError
from partree.options import parse_options

_FLAGS_ALONE = {
    "output": "call the model's save",
    "report": "read the model's report",
    "config": "pass the options themselves",
    "quiet": "no progress is shown",
}


def train(
    data: Any,
    target: str,
    *,
    comm: Any = None,
    ranks: int | None = None,
    query: str | None = None,
    timeout: float | None = None,
    trace: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Model:
    """Train a tree that predicts the column `target` from the others.

    Args:
        data: A path, a glob or a list of paths; a database URI; a pandas, Polars or Arrow table;
            a dict of columns; or a list of records, each a dict or a pandas Series.
        comm: An mpi4py communicator, which makes the call collective. Each rank passes its own
            rows, or all pass the same paths, and every rank gets the model.
        ranks: Launch this many MPI ranks, and wait for them.
        query: SQL that gives the rows, for a database URI with no #TABLE.
        timeout: End the job when a rank has waited this many seconds in one call.
        trace: A file for every rank's computing and calls, which Perfetto opens.
        options: The flags of `partree train`, with underscores, such as task, weight,
            algorithm, prune, max_depth, categorical, threads, memory and checkpoint.

    Raises:
        InputError: The data or the options cannot be used. With `comm`, on every rank.
    """
    if not isinstance(target, str | Integral):
        raise InputError(
            "target is a column's name. To pass X and y, use partree.TreeClassifier or "
            "partree.TreeRegressor"
        )
    for name in sorted(options.keys() & _FLAGS_ALONE):
        raise InputError(f"only the command line has {name}. Here, {_FLAGS_ALONE[name]}")
    if ranks is not None and comm is not None:
        raise InputError("pass comm or ranks, not both")
    ranks = parse_ranks(ranks)
    settings, validation = split_off_validation({"target": str(target), **options})
    if ranks > 1:
        rows, parsed = as_data(data, query), parse_options(settings)
        watch = parse_watch(timeout, trace, [rows, validation])
        return train_on_new_ranks(rows, validation, parsed, ranks, watch)

    with _communicator(comm) as communicator:
        with communicator.sharing_input_errors():
            rows, parsed = as_data(data, query), parse_options(settings)
            watch = parse_watch(timeout, None if communicator.rank else trace, [rows, validation])
        communicator.limit_waiting(watch.timeout)
        with tracing(communicator, bool(watch.trace)) as traces:
            model = train_on(communicator, rows, parsed, Progress(), validation)
    for each in traces:
        write_trace(Path(str(watch.trace)), each)
    return model


def update(
    model: str | os.PathLike[str],
    data: Any,
    *,
    comm: Any = None,
    memory: str | int | None = None,
    scratch: str | os.PathLike[str] | None = None,
    threads: int = 1,
) -> Model:
    """The model that training on a saved model's files and on these would give.

    The saved model must be from `algorithm="boat", keep_state=True`. It is left as it is.
    """
    with _communicator(comm) as communicator:
        settings = {"memory": memory, "scratch": scratch, "threads": threads}
        return update_on(communicator, Path(model), as_data(data), settings, Progress())


@contextmanager
def _communicator(comm: Any) -> Iterator[Communicator]:
    communicator = Communicator() if comm is None else adopt(comm)
    with closing(communicator), communicator.aborting_on_failure():
        yield communicator
