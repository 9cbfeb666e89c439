"""Stream predictions from files to a file or a folder, in the memory of one batch."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from partree.api.model import load
from partree.api.parts import drafting_parts
from partree.comm.communicator import Communicator
from partree.comm.cores import lone_workers, start_workers
from partree.data.dialect import for_new_rows
from partree.data.given import Paths
from partree.data.new_rows.features import FeatureReader
from partree.data.readers.files import local_files
from partree.data.readers.snapshots import one_snapshot
from partree.data.source import Batch
from partree.data.writers.tables import check_table_path, write_table
from partree.errors import InputError
from partree.export.added_columns import LEAF, PREDICTION, share_columns
from partree.export.explanations import explain
from partree.kernels.arrays import Floats
from partree.threads import Workers
from partree.tree.answers import answers_of
from partree.tree.prediction import Predictor
from partree.tree.tree import likeliest

_OUTPUT_CELLS = 2**22  # in one batch
_CELLS_PER_TEST = 4  # the room that each test of an explanation is taken to need


class _Columns:
    """Works out the output's columns. `extras` may have "leaf", "proba" and "explain"."""

    def __init__(self, model: Path, extras: Collection[str]) -> None:
        loaded = load(model)
        self._schema, self._options = loaded._schema, loaded._options
        self._predictor = loaded._predictor
        self._with_leaves, self._with_reasons = "leaf" in extras, "explain" in extras
        self._shares = share_columns(loaded._trees[0], self._schema.target, "proba" in extras)
        if self._with_leaves or self._with_reasons:
            self._tree = loaded._tree  # which a forest refuses
        self._labels = answers_of(loaded._trees[0], self._schema.target)
        self._added = {LEAF: pa.int64()} if self._with_leaves else {}
        self._added |= {PREDICTION: self._labels.type} | dict.fromkeys(self._shares, pa.float64())
        if self._with_reasons:
            self._added["explanation"] = pa.string()

    def open(
        self,
        data: Paths,
        reading: dict[str, Any],
        keep: Sequence[str],
        comm: Communicator,
        workers: Workers,
    ) -> FeatureReader:
        """Collective. Open the data, for the columns that the model tests and those to `keep`."""
        dialect, tested = for_new_rows(self._options, reading), self._predictor.columns
        reader = FeatureReader(data, self._schema, tested, dialect, comm, workers, keep=keep)
        with comm.sharing_input_errors():
            for name in filter(self._added.__contains__, reader.kept.names):
                raise InputError(
                    f"cannot keep column {name!r}, since predict writes its own column of that "
                    "name. Rename it in the data, or leave it out of --keep"
                )
        return reader

    def fields(self, reader: FeatureReader) -> pa.Schema:
        return pa.schema([*reader.kept, *self._added.items()])

    def batches(self, reader: FeatureReader, workers: Workers) -> Iterator[Batch]:
        """Yield the output's rows in order, in batches of bounded size."""
        tests = self._tree.depth if self._with_reasons else 0
        classes = len(self._schema.target.classes) if self._shares else 0
        step = max(_OUTPUT_CELLS // (max(len(self._added), classes) + _CELLS_PER_TEST * tests), 1)
        parts = (
            (values[:, start : start + step], [cells[start : start + step] for cells in kept])
            for (values, *_), kept in reader.batches_with_kept()
            for start in range(0, values.shape[1], step)
        )
        return workers.stream(lambda part: self._predict(*part), parts)

    def _predict(self, values: Floats, kept: Batch) -> Batch:
        predictor, batch = self._predictor, list(kept)
        if self._with_leaves:
            batch.append(pa.array(predictor.deciders(values.copy())))
        if self._shares:
            shares = predictor.shares(values.copy())
            batch.append(self._labels.take(likeliest(shares)))
            batch += [pa.array(shares[:, label]) for label in self._shares.values()]
        elif self._schema.target.is_numeric:
            batch.append(pa.array(predictor.means(values.copy())))
        else:
            batch.append(self._labels.take(predictor.answers(values.copy())))
        if self._with_reasons:
            assert isinstance(predictor, Predictor)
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
    keep: Sequence[str] = (),
) -> None:
    """Predict on one process, to a file or, if `output` is None, to standard output.

    `extras` may have "leaf", "proba" and "explain". `reading` has the flags for reading files.
    """
    workers = lone_workers(threads)
    columns = _Columns(model, extras)
    check_table_path(output, [model, *local_files(data.names)])
    reader = columns.open(data, reading, keep, Communicator(), workers)
    batches = columns.batches(reader, workers)
    write_table(output, columns.fields(reader), batches, raw_text=raw_text)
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
    keep: Sequence[str] = (),
) -> None:
    """Collective. Do as `write_predictions` does, with a part of `output` from each rank.

    Rank 0 gives the warnings.
    """
    workers = start_workers(threads, comm)
    with comm.sharing_input_errors():
        columns = _Columns(model, extras)
    with drafting_parts(output, [str(model), *data.names], comm) as parts:
        reader = columns.open(data, reading, keep, comm, workers)
        parts.write(columns.fields(reader), columns.batches(reader, workers), raw_text)
        parts.publish()
    reader.warn_of_unseen()
