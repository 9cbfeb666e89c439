"""A trained tree, with the schema and the options that it was trained with."""

import operator
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.api.measures.evaluation import evaluate
from partree.api.messages import naming_python_options
from partree.api.ranks import parse_ranks
from partree.api.saving import save_model
from partree.comm.communicator import Communicator
from partree.comm.cores import lone_workers, start_workers
from partree.data.dialect import for_new_rows
from partree.data.given import Data, Table, as_data
from partree.data.inference.categories import typed_classes
from partree.data.new_rows.features import FeatureReader, Features, read_features
from partree.data.new_rows.one_record import RecordReader
from partree.data.readers.snapshots import one_snapshot
from partree.data.schema import Schema
from partree.engine.weighing import positive_label
from partree.errors import InputError, warn
from partree.export.captions import size_in_words
from partree.export.explanations import explain
from partree.export.settings import ExportSettings
from partree.export.text import text_lines
from partree.forests.forest_file import MARK, decode_forest
from partree.options import Options, parse_threads
from partree.threads import Workers
from partree.tree.digest import tree_hash
from partree.tree.importance import importances
from partree.tree.model_file import decode_model, encode_model, read_file
from partree.tree.prediction import Predictor, Predicts
from partree.tree.tree import Tree

_NODES_IN_A_NOTEBOOK = 40


class Model:
    """A trained tree, from `partree.train` or `partree.load`. Predicting needs no MPI.

    A method's `data` is as for `partree.train`, and its columns are found by name. `reading` has
    `query`, and the options that say how a file is written, such as `encoding`. `threads` share the
    rows, and -1 is one for each core.
    """

    def __init__(self, tree: Tree, schema: Schema, options: Options) -> None:
        self._hold([tree], schema, options)

    def _hold(self, trees: list[Tree], schema: Schema, options: Options) -> None:
        """Set the fields. A forest calls this with all its trees."""
        self._positive = positive_label(options, schema)
        self._trees = [replace(tree, positive=self._positive) for tree in trees]
        self._schema = schema
        self._options = options.for_model()
        self._state: bytes | None = None  # the content of MODEL.state, if BOAT kept one
        #: The run report, as `--report` writes it. None in a model that was loaded from a file.
        self.report: dict[str, Any] | None = None

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the tree's structure, tests, and class counts or means."""
        return tree_hash(self._tree, self._schema)

    @property
    def classes(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`'s columns. A regression has none."""
        return np.empty(0) if self._schema.target.is_numeric else self._answers.copy()

    @property
    def columns(self) -> list[str]:
        """The attributes that the tree was trained on."""
        return [column.name for column in self._schema.columns]

    @property
    def options(self) -> dict[str, Any]:
        """The options that it was trained with, with their defaults filled in."""
        return dict(msgspec.to_builtins(self._options))

    @property
    def nodes(self) -> int:
        return sum(tree.n_nodes for tree in self._trees)

    @property
    def leaves(self) -> int:
        return sum(tree.n_leaves for tree in self._trees)

    @property
    def rules(self) -> int | None:
        """The number of rules in a rule set, not counting the default rule. None for a tree.

        A rule set's `nodes`, `leaves` and `depth` are those of the tree that it was made from.
        """
        rules = self._trees[0].rules
        return len(rules.conditions) - 1 if rules else None

    @property
    def depth(self) -> int:
        return max(tree.depth for tree in self._trees)

    @cached_property
    def importances(self) -> dict[str, float]:
        """By column: its share of all the impurity that the tree's splits remove."""
        columns, criterion = len(self.columns), self._options.criterion
        by_tree = np.array([importances(tree, columns, criterion) for tree in self._trees])
        shares = by_tree.sum(axis=0) / max(by_tree.any(axis=1).sum(), 1)
        return dict(zip(self.columns, shares.tolist(), strict=True))

    def predict(self, data: Any, *, threads: int = 1, **reading: Any) -> NDArray[Any]:
        """Return each row's label or number. With exposure, that is a rate for one unit of it."""
        if self._schema.target.is_numeric:
            return self._for_each_row(self._predictor.means, data, reading, threads)
        places = self._for_each_row(self._predictor.answers, data, reading, threads)
        return self._answers.take(places)

    def predict_proba(self, data: Any, *, threads: int = 1, **reading: Any) -> NDArray[np.float64]:
        """Return (rows, classes): the class shares of each row's leaf, as `show` prints them."""
        if self._schema.target.is_numeric:
            raise InputError("a regression has no class shares: call predict")
        return self._for_each_row(self._predictor.shares, data, reading, threads)

    def apply(self, data: Any, *, threads: int = 1, **reading: Any) -> NDArray[np.int64]:
        """Return the number of each row's leaf, breadth first from 0, or that of its rule."""
        return self._for_each_row(self._predictor.deciders, data, reading, threads)

    @naming_python_options()
    @one_snapshot()
    def explain(self, data: Any, *, threads: int = 1, **reading: Any) -> list[str]:
        """Return the tests behind each row's prediction, as one string a row."""
        parts = (self._tree, self._schema, Predictor(self._tree, self._schema))
        batches = self._read(data, reading, lone_workers(threads))
        return [text for batch in batches for text in explain(*parts, batch.values)]

    @naming_python_options()
    def evaluate(
        self, data: Any, *, threads: int = 1, ranks: int | None = None, **reading: Any
    ) -> dict[str, Any]:
        """Measure the model on rows that have the target, as `partree evaluate --json` does.

        `ranks` launches this many MPI ranks to share the rows, and waits for them.
        """
        rows, threads = as_data(data, reading.pop("query", None)), parse_threads(threads)
        if (ranks := parse_ranks(ranks)) > 1:
            from partree.api.measures.evaluation_job import evaluate_on_new_ranks

            return evaluate_on_new_ranks(self, rows, reading, ranks, threads)
        return self._evaluate_on(Communicator(), rows, reading, threads)

    @naming_python_options()
    @one_snapshot()
    def splits(self, data: Any, *, node: int = 0, **reading: Any) -> list[dict[str, Any]]:
        """Return each column's best split of the rows that reach a node, with the best first.

        Each has its `column`, `test`, `gain` and `score`, which is the gain as the tree compares
        it. It also says whether it was `chosen`, is `tied` with another, or is `barred` for having
        too many categories.
        """
        from partree.api.competing import competing_splits

        rows, schema = as_data(data, reading.pop("query", None)), self._schema
        dialect = for_new_rows(self._options, reading)
        batches = read_features(rows, schema, schema.columns, dialect, with_labels=True)
        return competing_splits(self._tree, schema, self._options, operator.index(node), batches)

    @naming_python_options()
    def export(
        self,
        format: str,
        *,
        depth: int | None = None,
        table: str | None = None,
        dialect: str | None = None,
        proba: bool = False,
        leaf: bool = False,
        raw_text: bool = False,
    ) -> Any:
        """Return the model in a format of `partree export`: as text, or for onnx as bytes.

        For sql, `dialect` is "sqlite", "duckdb" or "postgresql". With none, all three run the text.
        `proba` and `leaf` add the columns that they add to `partree predict`.
        """
        settings = ExportSettings(depth, table, dialect, bool(proba), bool(leaf), bool(raw_text))
        content = b"".join(self._exported(format, settings))
        return content if format == "onnx" else content.decode()

    @naming_python_options()
    def prune(self, prune: str | None = None, **options: Any) -> "Model":
        """Return a model with a smaller tree. The options are the flags of `partree prune`."""
        from partree.api.repruning import prune_again

        settings = {"prune": prune, **options}
        tree, chosen = prune_again(self._tree, self._schema, self._options, settings)
        return Model(tree, self._schema, chosen)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model's file. One that was trained with `keep_state` also writes PATH.state."""
        save_model(Path(path), self._encoded(), self._state)

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the model as its file, so that a pickle outlasts changes to what is private."""
        return {"file": self._encoded(), "state": self._state, "report": self.report}

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        vars(self).update(vars(decode(pickled["file"], Path("a pickled model"))))
        self._state, self.report = pickled["state"], pickled["report"]

    def __str__(self) -> str:
        return "\n".join(text_lines(self._tree, self._schema, is_brief=True))

    def __repr__(self) -> str:
        return f"<partree.{type(self).__name__}: {self._size_in_words()}, {self.hash[:12]}>"

    @cached_property
    def _tree(self) -> Tree:
        """The model's one tree. A forest raises here, and so refuses whatever uses this."""
        return self._trees[0]

    def _size_in_words(self) -> str:
        return size_in_words(self._tree)

    def _encoded(self) -> bytes:
        return encode_model(self._tree, self._schema, self._options)

    @cached_property
    def _predictor(self) -> Predicts:
        return Predictor(self._tree, self._schema)

    @cached_property
    def _record_reader(self) -> RecordReader:
        return RecordReader(self._schema, self._predictor.columns, for_new_rows(self._options, {}))

    @cached_property
    def _answers(self) -> NDArray[Any]:
        """The class labels, in their own type."""
        return np.array(typed_classes(self._schema.target).to_numpy(zero_copy_only=False))

    def _repr_svg_(self) -> str | None:
        """Draw the top levels for Jupyter: as many as fit a screen or two."""
        depth = sum(level.stop <= _NODES_IN_A_NOTEBOOK for level in self._tree.levels) - 1
        return None if self._tree.rules else self.export("svg", depth=max(depth, 1))

    def _exported(self, format: str, settings: ExportSettings) -> Iterable[bytes]:
        from partree.export.formats import export

        reading = for_new_rows(self._options, {})
        parsed = [column.name for column in self._predictor.columns if reading.parses(column.name)]
        if parsed and format in ("sql", "onnx", "pmml"):
            warn(
                f"the {format} export does not parse text, so {', '.join(map(repr, parsed))} must "
                "reach it as numbers or times, with 5% as 0.05"
            )
        return export(
            self._trees, self._schema, format, self.importances, settings, self._options.na
        )

    @one_snapshot()
    def _evaluate_on(
        self, comm: Communicator, data: Data, reading: dict[str, Any], threads: int
    ) -> dict[str, Any]:
        """Collective. Evaluate with the rows shared among the ranks. Rank 0 gets the measures."""
        workers, dialect = start_workers(threads, comm), for_new_rows(self._options, reading)
        columns = self._predictor.columns
        reader = FeatureReader(
            data, self._schema, columns, dialect, comm, workers, with_labels=True
        )
        return evaluate(self._positive, self._predictor, self._schema.target, reader, workers, comm)

    def _read(self, data: Any, reading: dict[str, Any], workers: Workers) -> Iterable[Features]:
        """Return batches of the columns that the model tests. A single row takes a short cut."""
        rows, columns = as_data(data, reading.get("query")), self._predictor.columns
        if isinstance(rows, Table) and not reading:
            values = self._record_reader.values(rows)
            if values is not None:
                return [Features(values)]
        dialect = for_new_rows(self._options, {k: v for k, v in reading.items() if k != "query"})
        return read_features(rows, self._schema, columns, dialect, workers=workers)

    @naming_python_options()
    @one_snapshot()
    def _for_each_row(
        self,
        predict: Callable[[Any], NDArray[Any]],
        data: Any,
        reading: dict[str, Any],
        threads: int,
    ) -> NDArray[Any]:
        """Apply `predict` to each batch of the data's values, and join the results."""
        workers = lone_workers(threads)
        batches = (batch.values for batch in self._read(data, reading, workers))
        if results := list(workers.stream(predict, batches)):
            return np.concatenate(results)
        return predict(np.empty((len(self._predictor.columns), 0)))


@naming_python_options()
def load(path: str | os.PathLike[str]) -> Model:
    """Read a model that `Model.save` or `partree train` wrote."""
    return decode(read_file(Path(path)), Path(path))


def decode(content: bytes, path: Path) -> Model:
    """Make a tree or a forest from the content of its file. `path` is only for messages."""
    if not content.startswith(MARK):
        return Model(*decode_model(content, path))
    from partree.api.forest import Forest

    return Forest(decode_forest(content, path))
