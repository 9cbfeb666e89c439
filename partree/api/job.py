"""Train on newly launched ranks. The caller and the ranks talk through files in one folder."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa

from partree.api.model import Model, load
from partree.api.training import Progress, train_on
from partree.comm.environment import is_first_process
from partree.comm.launcher import run_ranks
from partree.comm.world import join_world
from partree.data.agrawal import Agrawal, Recipe
from partree.data.files import as_paths
from partree.data.frames import Frame
from partree.data.schema import match_names
from partree.data.shares import split_names
from partree.data.survey import declared_kind
from partree.errors import InputError, PartreeWarning, warn
from partree.options import Options
from partree.outputs import write_bytes


class Job(msgspec.Struct):
    options: Options
    paths: list[str] = []
    recipe: Recipe | None = None
    frame_file: str | None = None  # a caller's table, in Arrow's file format
    saves_model: bool = True


class Outcome(msgspec.Struct):
    report: dict[str, Any] = {}
    warnings: list[str] = []
    complaint: str | None = None


def train_on_new_ranks(table: Any, options: Options, ranks: int) -> Model:
    with tempfile.TemporaryDirectory(prefix="partree-") as name:
        folder = Path(name)
        job = Job(options, as_paths(table) or [])
        if as_paths(table) is None:
            job.frame_file = str(folder / "table.arrow")
            _write_frame(Frame(table), options, job.frame_file)
        outcome = run_job(job, folder, ranks)
        model = load(folder / "model.json")
    for message in outcome.warnings:
        warn(message)
    model.report = outcome.report
    return model


def run_job(
    job: Job,
    folder: Path,
    ranks: int,
    launcher: Sequence[str] | None = None,
    timeout: float | None = None,
) -> Outcome:
    """`folder` must be empty, and every rank must see it."""
    write_bytes(folder / "job.json", msgspec.json.encode(job))
    arguments = ["-m", __name__, str(folder)]
    ended = run_ranks(
        ranks, arguments, launcher, timeout, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    with suppress(FileNotFoundError):
        outcome = msgspec.json.decode((folder / "outcome.json").read_bytes(), type=Outcome)
        if outcome.complaint:
            raise InputError(outcome.complaint)
        if ended.returncode == 0:
            return outcome
    raise RuntimeError(f"the ranks ended with status {ended.returncode}:\n{ended.stdout[-4000:]}")


def _write_frame(frame: Frame, options: Options, path: str) -> None:
    ignored = match_names(split_names(options.ignore, frame.columns), frame.columns, frame.name)
    arrays = {}
    for name in frame.columns:
        arrays[name] = pa.nulls(frame.count_rows()) if name in ignored else frame.array(name)
        declared_kind(arrays[name].type, name, frame.name)
    table = pa.table(arrays)
    with pa.ipc.new_file(path, table.schema) as writer:
        writer.write_table(table)


def _data(job: Job) -> object:
    if job.frame_file:  # mapped, so that a rank reads only its own rows
        return Frame(pa.ipc.open_file(pa.memory_map(job.frame_file)).read_all())
    return Agrawal(job.recipe) if job.recipe else job.paths


def _work(folder: Path) -> None:
    job = msgspec.json.decode((folder / "job.json").read_bytes(), type=Job)
    speaks = is_first_process()
    try:
        comm = join_world()
        with comm.aborting_on_failure(), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", PartreeWarning)
            model = train_on(comm, _data(job), job.options, Progress())
            if speaks and job.saves_model:
                model.save(folder / "model.json")
        messages = [str(each.message) for each in caught if each.category is PartreeWarning]
        outcome = Outcome(model.report or {}, messages)
    except InputError as error:
        outcome = Outcome(complaint=str(error))
    if speaks:
        write_bytes(folder / "outcome.json", msgspec.json.encode(outcome))


if __name__ == "__main__":
    _work(Path(sys.argv[1]))
