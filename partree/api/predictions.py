"""Stream predictions from files to a file or a folder, in the memory of one batch."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from partree.api.parts import drafting_parts
from partree.comm.communicator import Communicator
from partree.comm.cores import lone_workers, start_workers
from partree.data.dialect import for_new_rows
from partree.data.features import FeatureReader
from partree.data.given import Paths
from partree.data.readers.files import local_files
from partree.data.readers.snapshots import one_snapshot
from partree.data.source import Batch
from partree.data.writing import check_table_path, write_table
from partree.errors import InputError
from partree.export.explanations import explain
from partree.threads import Workers
from partree.tree.answers import answers_of
from partree.tree.model_file import read_model
from partree.tree.prediction import Floats, Predictor
from partree.tree.tree import likeliest

_OUTPUT_CELLS = 2**22
_CELLS_A_TEST = 4  # in an explanation


class _Columns:
    """The output's columns, for a model. `extras` may have proba and explain."""

    def __init__(self, model: Path, extras: Collection[str]) -> None:
        self._tree, self._schema, self._options = read_model(model)
        self._with_shares, self._with_reasons = "proba" in extras, "explain" in extras
        if self._tree.numbers and self._with_shares:
            raise InputError(f"{model} is a regression, which has no class shares for --proba")
        self._predictor = Predictor(self._tree, self._schema)
        self._labels = answers_of(self._tree, self._schema.target)
        fields = [("prediction", self._labels.type)]
        if self._with_shares:
            fields += [(f"p_{name}", pa.float64()) for name in self._schema.target.classes]
        if self._with_reasons:
            fields.append(("explanation", pa.string()))
        self.fields = pa.schema(fields)

    def open(
        self, data: Paths, reading: dict[str, Any], comm: Communicator, workers: Workers
    ) -> FeatureReader:
        """Collective."""
        dialect = for_new_rows(self._options, reading)
        return FeatureReader(data, self._schema, self._predictor.columns, dialect, comm, workers)

    def batches(self, reader: FeatureReader, workers: Workers) -> Iterator[Batch]:
        tests = self._tree.depth if self._with_reasons else 0
        step = max(_OUTPUT_CELLS // (len(self.fields) + _CELLS_A_TEST * tests), 1)
        parts = (
            features.values[:, start : start + step]
            for features in reader.batches()
            for start in range(0, features.values.shape[1], step)
        )
        return workers.stream(self._predict, parts)

    def _predict(self, values: Floats) -> Batch:
        predictor = self._predictor
        if self._with_shares:
            shares = predictor.shares(values.copy())
            batch = [self._labels.take(likeliest(shares)), *map(pa.array, shares.T)]
        else:
            batch = [self._labels.take(predictor.answers(values.copy()))]
        if self._with_reasons:
            batch.append(pa.array(explain(self._tree, self._schema, predictor, values.copy())))
        return batch


@one_snapshot()
def write_predictions(
    model: Path,
    data: Paths,
    output: Path | None,
    extras: Collection[str],
    reading: dict[str, Any],
    raw_text: bool = False,
    threads: int = 1,
) -> None:
    """On one process, to one file. `extras` may have proba and explain."""
    workers = lone_workers(threads)
    columns = _Columns(model, extras)
    check_table_path(output, [model, *local_files(data.names)])
    reader = columns.open(data, reading, Communicator(), workers)
    batches = columns.batches(reader, workers)
    write_table(output, columns.fields, batches, raw_text=raw_text)
    reader.warn_of_unseen()


@one_snapshot()
def write_predictions_on(
    comm: Communicator,
    model: Path,
    data: Paths,
    output: Path,
    extras: Collection[str],
    reading: dict[str, Any],
    raw_text: bool = False,
    threads: int = 1,
) -> None:
    """Collective. Each rank writes a part of `output`, and rank 0 gives the warnings."""
    workers = start_workers(threads, comm)
    with comm.sharing_input_errors():
        columns = _Columns(model, extras)
    with drafting_parts(output, [str(model), *data.names], comm) as parts:
        reader = columns.open(data, reading, comm, workers)
        parts.write(columns.fields, columns.batches(reader, workers), raw_text)
        parts.publish()
    reader.warn_of_unseen()
