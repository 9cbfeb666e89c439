"""Stream predictions from files to a file, in the memory of one batch."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from partree.data.categories import typed_classes
from partree.data.features import read_features
from partree.data.files import local_files
from partree.data.source import Batch
from partree.data.writing import check_table_path, write_table
from partree.tree.model_file import read_model
from partree.tree.prediction import Predictor

_OUTPUT_CELLS = 2**22


def write_predictions(model: Path, data: list[str], output: Path | None, proba: bool) -> None:
    tree, schema, _ = read_model(model)
    check_table_path(output, [model, *local_files(data)])
    predictor, labels = Predictor(tree, schema), typed_classes(schema.target)
    fields = [("prediction", labels.type)]
    if proba:
        fields += [(f"p_{name}", pa.float64()) for name in schema.target.classes]

    def batches() -> Iterator[Batch]:
        step = _OUTPUT_CELLS // len(fields)
        for features in read_features(data, schema, predictor.columns):
            for start in range(0, features.values.shape[1], step):
                values = features.values[:, start : start + step]
                shares = map(pa.array, predictor.shares(values.copy()).T) if proba else ()
                yield [labels.take(predictor.classes(values.copy())), *shares]

    write_table(output, pa.schema(fields), batches())
