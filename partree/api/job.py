"""Train on newly launched ranks, for a caller that is not one of them."""

import tempfile
from pathlib import Path
from typing import Any

import msgspec

from partree.api.model import Model, load
from partree.api.ranks import frame_of, mapped_table, write_frame
from partree.api.training import Progress, train_on
from partree.api.watching import Watch
from partree.comm.communicator import Communicator
from partree.comm.jobs import run_job, serve
from partree.comm.traces import Trace, tracing, write_trace
from partree.data.given import Data, Paths, Table
from partree.data.readers.frames import Frame
from partree.data.readers.locations import refuse_passwords
from partree.data.roles import split_names
from partree.data.schema import match_names
from partree.data.source import Source
from partree.errors import warn
from partree.options import Options
from partree.outputs import state_path


class Job(msgspec.Struct):
    options: Options
    model_file: str
    paths: list[str]
    watch: Watch
    frame_file: str | None = None  # a caller's table, in Arrow's file format
    validation_file: str | None = None  # likewise


def train_on_new_ranks(
    data: Data, validation: Data, options: Options, ranks: int, watch: Watch
) -> Model:
    paths = list(data.names) if isinstance(data, Paths) else []
    refuse_passwords([*paths, *options.validation])
    with tempfile.TemporaryDirectory(prefix="partree-") as name:
        folder = Path(name)
        job = Job(options, str(folder / "model.json"), paths, watch)
        if not isinstance(data, Paths):
            job.frame_file = str(folder / "table.arrow")
            _write_frame(data, options, job.frame_file)
        if not isinstance(validation, Paths):
            job.validation_file = str(folder / "validation.arrow")
            _write_frame(
                validation, msgspec.structs.replace(options, ignore=()), job.validation_file
            )
        outcome = run_job(__name__, job, folder, ranks, threads=options.wanted_threads)
        model = load(job.model_file)
        if options.keep_state:
            model._state = state_path(Path(job.model_file)).read_bytes()
    for message in outcome.warnings:
        warn(message)
    for trace in msgspec.convert(outcome.result.pop("traces"), list[Trace], str_keys=True):
        write_trace(Path(str(watch.trace)), trace)
    model.report = outcome.result
    return model


def _write_frame(data: Table | Source, options: Options, path: str) -> None:
    frame = frame_of(data)
    ignored = match_names(split_names(options.ignore, frame.columns), frame.columns, frame.name)
    write_frame(frame, ignored, path)


def _train(job: Job, comm: Communicator) -> dict[str, Any]:
    data = Frame(mapped_table(job.frame_file, comm)) if job.frame_file else Paths(job.paths)
    validation = None
    if job.validation_file:
        validation = Table(mapped_table(job.validation_file, comm)[: 0 if comm.rank else None])
    comm.limit_waiting(job.watch.timeout)
    with tracing(comm, bool(job.watch.trace)) as traces:
        model = train_on(comm, data, job.options, Progress(), validation)
    if comm.rank == 0:
        model.save(job.model_file)
    return (model.report or {}) | {"traces": traces}


if __name__ == "__main__":
    serve(Job, _train)
