"""Train on newly launched ranks, for a caller that is not one of them."""

import tempfile
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from partree.api.model import Model, load
from partree.api.training import Progress, train_on
from partree.comm.communicator import Communicator
from partree.comm.jobs import run_job, serve
from partree.data.files import as_paths
from partree.data.frames import Frame
from partree.data.locations import refuse_passwords
from partree.data.schema import match_names
from partree.data.shares import split_names
from partree.data.survey import declared_kind
from partree.errors import warn
from partree.options import Options
from partree.outputs import state_path


class Job(msgspec.Struct):
    options: Options
    model_file: str
    paths: list[str]
    frame_file: str | None = None  # a caller's table, in Arrow's file format


def train_on_new_ranks(table: Any, options: Options, ranks: int) -> Model:
    refuse_passwords(as_paths(table) or [])
    with tempfile.TemporaryDirectory(prefix="partree-") as name:
        folder = Path(name)
        job = Job(options, str(folder / "model.json"), as_paths(table) or [])
        if as_paths(table) is None:
            job.frame_file = str(folder / "table.arrow")
            _write_frame(Frame(table), options, job.frame_file)
        outcome = run_job(__name__, job, folder, ranks)
        model = load(job.model_file)
        if options.keep_state:
            model._state = state_path(Path(job.model_file)).read_bytes()
    for message in outcome.warnings:
        warn(message)
    model.report = outcome.result
    return model


def _write_frame(frame: Frame, options: Options, path: str) -> None:
    ignored = match_names(split_names(options.ignore, frame.columns), frame.columns, frame.name)
    arrays = {}
    for name in frame.columns:
        arrays[name] = pa.nulls(frame.count_rows()) if name in ignored else frame.array(name)
        declared_kind(arrays[name].type, name, frame.name)
    table = pa.table(arrays)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def _train(job: Job, comm: Communicator) -> dict[str, Any]:
    data: object = job.paths
    if job.frame_file:  # mapped, so that a rank reads only its own rows
        data = Frame(pa.ipc.open_file(pa.memory_map(job.frame_file)).read_all())
    model = train_on(comm, data, job.options, Progress())
    if comm.rank == 0:
        model.save(job.model_file)
    return model.report or {}


if __name__ == "__main__":
    serve(Job, _train)
