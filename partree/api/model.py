"""A trained tree, with the schema and the options that it was trained with."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.api.evaluation import evaluate
from partree.data.categories import typed_classes
from partree.data.features import read_features
from partree.data.schema import Schema
from partree.export.text import text_lines
from partree.options import Options
from partree.outputs import replacing, state_path, write_bytes
from partree.tree.digest import tree_hash
from partree.tree.model_file import encode_model, read_model
from partree.tree.prediction import Predictor
from partree.tree.tree import Tree


class Model:
    """Made by `partree.train` and `partree.load`. It predicts on one process, without MPI.

    Wherever a method takes a table, that is a path or a list of paths, a pandas, Polars or Arrow
    table, or a dict of columns. Columns are found by name.
    """

    def __init__(self, tree: Tree, schema: Schema, options: Options) -> None:
        self._tree = tree
        self._schema = schema
        self._options = options.for_model()
        self._state: bytes | None = None
        #: The run report, as `--report` writes it. None in a model that was loaded from a file.
        self.report: dict[str, Any] | None = None

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the tree's structure, tests and class counts."""
        return tree_hash(self._tree, self._schema)

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns."""
        return np.array(typed_classes(self._schema.target).to_numpy(zero_copy_only=False))

    @property
    def columns(self) -> list[str]:
        """The attributes that the tree was trained on."""
        return [column.name for column in self._schema.columns]

    @property
    def options(self) -> dict[str, Any]:
        return dict(msgspec.to_builtins(self._options))

    @property
    def n_nodes(self) -> int:
        return self._tree.n_nodes

    @property
    def n_leaves(self) -> int:
        return self._tree.n_leaves

    @property
    def depth(self) -> int:
        return self._tree.depth

    def predict(self, table: Any) -> NDArray[Any]:
        """Each row's label."""
        return self.classes[self._predictor.classes(self._all_nodes(table))]

    def predict_proba(self, table: Any) -> NDArray[np.float64]:
        """(rows, classes): the class shares of the training rows in each row's leaf."""
        return self._predictor.shares(self._all_nodes(table))

    def evaluate(self, table: Any) -> dict[str, Any]:
        """Rows, errors, accuracy and the confusion matrix, on a table that has the target."""
        return evaluate(self._predictor, self._schema, table)

    def save(self, path: str | os.PathLike[str]) -> None:
        """A model that was trained with `keep_state` also writes PATH.state."""
        with replacing(Path(path)) as file:
            file.write(encode_model(self._tree, self._schema, self._options))
            file.flush()  # so that a full disk shows before the state is replaced
            if self._state:
                write_bytes(state_path(Path(path)), self._state)

    def __str__(self) -> str:
        return "\n".join(text_lines(self._tree, self._schema))

    def __repr__(self) -> str:
        return f"<partree.Model: {self.n_nodes:,} nodes, depth {self.depth}, {self.hash[:12]}>"

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._tree, self._schema)

    def _all_nodes(self, table: Any) -> NDArray[np.int64]:
        batches = read_features(table, self._schema, self._predictor.columns)
        nodes = [self._predictor.nodes(batch.values) for batch in batches]
        return np.concatenate([np.empty(0, np.int64), *nodes])


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `partree train` wrote."""
    return Model(*read_model(Path(path)))
