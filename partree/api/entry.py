"""`partree.train`, `cv` and `update`: on this process, on the caller's ranks, or on new ranks."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from partree.api.folds.cross_validation import cross_validate
from partree.api.folds.settings import parse_folding
from partree.api.job import cross_validate_on_new_ranks, train_on_new_ranks
from partree.api.messages import naming_python_options
from partree.api.model import Model
from partree.api.progress import Progress
from partree.api.ranks import parse_ranks
from partree.api.training import train_on
from partree.api.updating import update_on
from partree.api.validation import split_off_validation
from partree.api.watching import Watch, parse_watch
from partree.comm.communicator import Communicator
from partree.comm.traces import tracing, write_trace
from partree.comm.world import adopt
from partree.data.given import Data, as_data
from partree.errors import InputError
from partree.options import Options, parse_options

# The flags that Python does not have, with what to do in their place.
_FLAGS_ALONE = {
    "output": "call the model's save",
    "report": "read the model's report",
    "config": "pass the options themselves",
    "quiet": "no progress is shown",
}


@naming_python_options()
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
    ranks = _check_call(target, comm, ranks, options)
    parse = partial(_parse_request, data, query, target, options, timeout)
    if ranks > 1:
        rows, validation, parsed, watch = parse(trace)
        return train_on_new_ranks(rows, validation, parsed, ranks, watch)
    with _watched(comm, parse, trace) as (communicator, (rows, validation, parsed, _)):
        return train_on(communicator, rows, parsed, Progress(), validation)


@naming_python_options()
def cv(
    data: Any,
    target: str,
    *,
    folds: int = 10,
    stratify: bool = False,
    group: str | None = None,
    time: str | None = None,
    seed: int | None = None,
    comm: Any = None,
    ranks: int | None = None,
    query: str | None = None,
    timeout: float | None = None,
    trace: str | os.PathLike[str] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Cross-validate: train on all folds but one in turn, and measure on that one.

    It returns what `partree cv --json` prints. The other arguments are those of `train`.

    Args:
        folds: The number of folds.
        stratify: Give every fold the same share of each class.
        group: Rows with the same value in this column stay in one fold. The tree does not use it.
        time: A column that orders the rows. Each fold is predicted from earlier rows only.
        seed: Draw the folds at random, from this seed. By default, nothing is random.

    Raises:
        InputError: The data or the options cannot be used. With `comm`, on every rank.
    """
    for name in ("output", "report", "checkpoint", "keep_state"):
        if options.get(name):
            raise InputError(f"cv keeps no model, so it takes no {name}")
    ranks = _check_call(target, comm, ranks, options)
    parse = partial(_parse_request, data, query, target, options, timeout)
    ways = {"folds": folds, "seed": seed, "stratify": stratify, "group": group, "time": time}
    if ranks > 1:
        rows, validation, parsed, watch = parse(trace)
        folding = parse_folding(ways)
        return cross_validate_on_new_ranks(rows, validation, parsed, folding, ranks, watch)
    with _watched(comm, parse, trace) as (communicator, (rows, validation, parsed, _)):
        with communicator.sharing_input_errors():
            folding = parse_folding(ways)
        return cross_validate(communicator, rows, parsed, folding, Progress(), validation)


@naming_python_options()
def update(
    model: str | os.PathLike[str],
    data: Any,
    *,
    comm: Any = None,
    memory: str | int | None = None,
    scratch: str | os.PathLike[str] | None = None,
    threads: int = 1,
) -> Model:
    """Add rows to a saved model, and return the model that training on all the rows would give.

    The saved model must be from `algorithm="boat", keep_state=True`. Its file is left as it is.
    `data` names files, and the other arguments are as in `train`.
    """
    with _communicator(comm) as communicator:
        settings = {"memory": memory, "scratch": scratch, "threads": threads}
        return update_on(communicator, Path(model), as_data(data), settings, Progress())


class _Request(NamedTuple):
    rows: Data
    validation: Data
    options: Options
    watch: Watch


def _check_call(target: object, comm: Any, ranks: int | None, options: dict[str, Any]) -> int:
    """Refuse common mistakes in a call of `train` or `cv`. Return the number of ranks to launch."""
    if not isinstance(target, str | Integral):
        raise InputError(
            "target is a column's name. To pass X and y, use partree.TreeClassifier or "
            "partree.TreeRegressor"
        )
    for name in sorted(options.keys() & _FLAGS_ALONE):
        raise InputError(f"only the command line has {name}. Here, {_FLAGS_ALONE[name]}")
    if ranks is not None and comm is not None:
        raise InputError("pass comm or ranks, not both")
    return parse_ranks(ranks)


def _parse_request(
    data: Any, query: str | None, target: str, options: dict[str, Any], timeout: Any, trace: Any
) -> _Request:
    settings, validation = split_off_validation({"target": str(target), **options})
    rows, parsed = as_data(data, query), parse_options(settings)
    return _Request(rows, validation, parsed, parse_watch(timeout, trace, [rows, validation]))


@contextmanager
def _watched(
    comm: Any, parse: Callable[[Any], _Request], trace: Any
) -> Iterator[tuple[Communicator, _Request]]:
    """Collective. Parse a request, and run a block under its timeout. Rank 0 writes any trace.

    `parse` takes the trace's path, which only rank 0 checks.
    """
    with _communicator(comm) as communicator:
        with communicator.sharing_input_errors():
            request = parse(None if communicator.rank else trace)
        communicator.limit_waiting(request.watch.timeout)
        with tracing(communicator, bool(request.watch.trace)) as traces:
            yield communicator, request
    for each in traces:
        write_trace(Path(str(request.watch.trace)), each)


@contextmanager
def _communicator(comm: Any) -> Iterator[Communicator]:
    """Wrap the caller's mpi4py communicator, or make one for a lone process if that is None."""
    communicator = Communicator() if comm is None else adopt(comm)
    with closing(communicator), communicator.aborting_on_failure():
        yield communicator
