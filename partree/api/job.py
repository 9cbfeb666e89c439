"""Train or cross-validate on newly launched ranks, for a Python caller that passes `ranks=`.

The caller writes a `Job` to a temporary folder. Each rank runs this file as its program, and rank 0
writes the result there.
"""

import tempfile
from pathlib import Path
from typing import Any

import msgspec

from partree.api.folds.cross_validation import cross_validate
from partree.api.folds.settings import Folding
from partree.api.model import Model, load
from partree.api.progress import Progress
from partree.api.ranks import frame_of, mapped_table, write_frame
from partree.api.training import train_on
from partree.api.watching import Watch
from partree.comm.communicator import Communicator
from partree.comm.launching.jobs import run_job, serve
from partree.comm.traces import Trace, tracing, write_trace
from partree.data.given import Data, Paths, Table
from partree.data.loading.roles import split_names
from partree.data.readers.frames import Frame
from partree.data.readers.locations import refuse_passwords
from partree.data.schema import match_names
from partree.errors import warn
from partree.options import Options
from partree.outputs import state_path


class Job(msgspec.Struct):
    options: Options
    work: str | Folding  # the file for a model, or the folds of a cross-validation
    paths: list[str]
    watch: Watch
    frame_file: str | None = None  # a caller's table, in Arrow's file format
    validation_file: str | None = None  # a caller's table of held-out rows, in the same format


def train_on_new_ranks(
    data: Data, validation: Data, options: Options, ranks: int, watch: Watch
) -> Model:
    with tempfile.TemporaryDirectory(prefix="partree-") as folder:
        file = Path(folder, "model.json")
        report = _launch(Job(options, str(file), [], watch), data, validation, Path(folder), ranks)
        model = load(file)
        if options.keep_state:
            model._state = state_path(file).read_bytes()
    model.report = report
    return model


def cross_validate_on_new_ranks(
    data: Data, validation: Data, options: Options, folding: Folding, ranks: int, watch: Watch
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="partree-") as folder:
        return _launch(Job(options, folding, [], watch), data, validation, Path(folder), ranks)


def _launch(job: Job, data: Data, validation: Data, folder: Path, ranks: int) -> dict[str, Any]:
    """Add the data to the job, and run it. Return its report, or the measures of its folds."""
    job.paths = list(data.names) if isinstance(data, Paths) else []
    refuse_passwords([*job.paths, *job.options.validation])
    if not isinstance(data, Paths):
        job.frame_file, frame = str(folder / "table.arrow"), frame_of(data)
        write_frame(frame, _unread_columns(frame, job), job.frame_file)
    if not isinstance(validation, Paths):
        job.validation_file = str(folder / "validation.arrow")
        write_frame(frame_of(validation), (), job.validation_file)
    outcome = run_job(__name__, job, folder, ranks, threads=job.options.wanted_threads)
    for message in outcome.warnings:
        warn(message)
    for trace in msgspec.convert(outcome.result.pop("traces"), list[Trace], str_keys=True):
        write_trace(Path(str(job.watch.trace)), trace)
    return outcome.result


def _unread_columns(frame: Frame, job: Job) -> set[str]:
    """Return the ignored columns, but for one that decides the folds. They need not be copied."""
    ignored = match_names(split_names(job.options.ignore, frame.columns), frame.columns, frame.name)
    column = job.work.column if isinstance(job.work, Folding) else None
    for_folds = match_names([column.name] if column else [], frame.columns, frame.name)
    return set(ignored) - set(for_folds)


def _work(job: Job, comm: Communicator) -> dict[str, Any]:
    """Collective. Do the job, on one of the launched ranks."""
    data = Frame(mapped_table(job.frame_file, comm)) if job.frame_file else Paths(job.paths)
    validation = None
    if job.validation_file:
        validation = Table(mapped_table(job.validation_file, comm)[: 0 if comm.rank else None])
    comm.limit_waiting(job.watch.timeout)
    with tracing(comm, bool(job.watch.trace)) as traces:
        if isinstance(job.work, Folding):
            result = cross_validate(comm, data, job.options, job.work, Progress(), validation)
        else:
            model = train_on(comm, data, job.options, Progress(), validation)
            result = model.report or {}
    if isinstance(job.work, str) and comm.rank == 0:
        model.save(job.work)
    return result | {"traces": traces}


if __name__ == "__main__":
    serve(Job, _work)
