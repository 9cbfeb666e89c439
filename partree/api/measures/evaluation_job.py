"""Evaluate on newly launched ranks, for a Python caller that passes `ranks=`.

The caller writes a `Job` to a temporary folder, and each rank runs this file as its program.
"""

import tempfile
from pathlib import Path
from typing import Any

import msgspec

from partree.api.model import Model, decode
from partree.api.ranks import frame_of, mapped_table, write_frame
from partree.comm.communicator import Communicator
from partree.comm.launching.jobs import run_job, serve
from partree.data.dialect import for_new_rows
from partree.data.given import Data, Paths, Table
from partree.data.readers.locations import refuse_passwords
from partree.data.schema import fold
from partree.errors import warn


class Job(msgspec.Struct):
    model: bytes  # the content of its file
    paths: list[str]
    reading: dict[str, Any]
    threads: int
    frame_file: str | None = None  # a caller's table, in Arrow's file format


def evaluate_on_new_ranks(
    model: Model, data: Data, reading: dict[str, Any], ranks: int, threads: int
) -> dict[str, Any]:
    paths = list(data.names) if isinstance(data, Paths) else []
    refuse_passwords(paths)
    dialect = for_new_rows(model._options, reading)  # checked here, and so of plain types
    with tempfile.TemporaryDirectory(prefix="partree-") as name:
        folder = Path(name)
        job = Job(model._encoded(), paths, msgspec.to_builtins(dialect), threads)
        if not isinstance(data, Paths):
            job.frame_file = str(folder / "table.arrow")
            frame, target = frame_of(data), model._schema.target
            tested = [column.name for column in model._predictor.columns]
            used = set(map(fold, [*tested, target.name, *target.numeric_columns]))
            unused = {own for own in frame.columns if fold(own) not in used}
            write_frame(frame, unused, job.frame_file)
        outcome = run_job(__name__, job, folder, ranks, threads=threads)
    for message in outcome.warnings:
        warn(message)
    return outcome.result


def _evaluate(job: Job, comm: Communicator) -> dict[str, Any]:
    model = decode(job.model, Path("model.json"))
    data = Table(mapped_table(job.frame_file, comm)) if job.frame_file else Paths(job.paths)
    return model._evaluate_on(comm, data, job.reading, job.threads)


if __name__ == "__main__":
    serve(Job, _evaluate)
