"""Stream predictions from files to a file, in the memory of one batch."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from partree.comm.cores import lone_workers
from partree.data.dialect import for_new_rows
from partree.data.features import read_features
from partree.data.given import Paths
from partree.data.readers.files import local_files
from partree.data.readers.snapshots import one_snapshot
from partree.data.source import Batch
from partree.data.writing import check_table_path, write_table
from partree.errors import InputError
from partree.export.explanations import explain
from partree.tree.answers import answers_of
from partree.tree.model_file import read_model
from partree.tree.prediction import Floats, Predictor
from partree.tree.tree import likeliest

_OUTPUT_CELLS = 2**22
_CELLS_A_TEST = 4  # in an explanation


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
    """`extras` may have proba and explain."""
    workers = lone_workers(threads)
    tree, schema, options = read_model(model)
    if tree.numbers and "proba" in extras:
        raise InputError(f"{model} is a regression, which has no class shares for --proba")
    check_table_path(output, [model, *local_files(data.names)])
    predictor, labels = Predictor(tree, schema), answers_of(tree, schema.target)
    fields = [("prediction", labels.type)]
    fields += [(f"p_{name}", pa.float64()) for name in schema.target.classes if "proba" in extras]
    fields += [("explanation", pa.string())] * ("explain" in extras)

    def parts() -> Iterator[Floats]:
        step = _OUTPUT_CELLS // (len(fields) + _CELLS_A_TEST * tree.depth * ("explain" in extras))
        dialect = for_new_rows(options, reading)
        for features in read_features(data, schema, predictor.columns, dialect, workers=workers):
            for start in range(0, features.values.shape[1], step or 1):
                yield features.values[:, start : start + (step or 1)]

    def predict(values: Floats) -> Batch:
        if "proba" in extras:
            shares = predictor.shares(values.copy())
            batch = [labels.take(likeliest(shares)), *map(pa.array, shares.T)]
        else:
            batch = [labels.take(predictor.answers(values.copy()))]
        if "explain" in extras:
            batch.append(pa.array(explain(tree, schema, predictor, values.copy())))
        return batch

    write_table(output, pa.schema(fields), workers.stream(predict, parts()), raw_text=raw_text)
