"""What partree's scikit-learn estimators share: reading X and y, fitting and predicting."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from partree.api.entry import train
from partree.api.messages import naming_python_options
from partree.data.readers.frames import Frame
from partree.data.schema import fold
from partree.errors import InputError
from partree.options import parse_threads
from partree.sizes import format_size
from partree.storage.budget import available_bytes
from partree.tree.tree import likeliest

_CRITERIA = {"squared_error": "squared-error", "log_loss": "entropy"}


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Turns X, y and an estimator's parameters into a call of `partree.train`."""

    def _own_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """Turn the parameters that only a subclass knows into options of `train`."""
        raise NotImplementedError

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(vars(type(self)()) | state)  # older pickles lack later parameters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _checked(self, rows: Any, y: Any) -> tuple[list[Any], NDArray[Any]]:
        """Check the arguments of `fit`. Return X as a list of dense columns, and y as a vector."""
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None")
        columns = self._columns_of(rows, reset=True)
        return _dense(columns) if issparse(columns) else columns, column_or_1d(y, warn=True)

    @naming_python_options(
        trees="n_estimators", max_leaves="max_leaf_nodes", threads="n_jobs", weight="sample_weight"
    )
    def _train(self, columns: list[Any], target: str, y: Any, weights: Any, **fixed: Any) -> None:
        """Train `model_`. `target` is a name for y, and `fixed` are options that always hold."""
        names = self._names()

        def unused(name: str) -> str:  # a name like this one that no column of X has
            while fold(name) in map(fold, names):
                name += "_"
            return name

        def name_of(column: Any) -> str:
            is_place = isinstance(column, int | np.integer) and 0 <= column < len(names)
            return names[column] if is_place else str(column)

        table = dict(zip(names, columns, strict=True)) | {unused(target): y}
        options = self._own_options(_in_our_terms(self.get_params(), len(y))) | fixed
        if weights is not None:
            options["weight"] = unused("sample_weight")
            table[options["weight"]] = _as_weights(weights, len(y))
        if options["categorical"] is not None:
            named = np.atleast_1d(np.array(options["categorical"], object))
            if all(isinstance(each, bool | np.bool_) for each in named):
                named = np.flatnonzero(named)
            options["categorical"] = list(map(name_of, named))
        if options["parse"] is not None:
            options["parse"] = list(map(name_of, np.atleast_1d(np.array(options["parse"], object))))
        if hasattr(costs := options["attribute_costs"], "items"):
            options["attribute_costs"] = {name_of(column): cost for column, cost in costs.items()}
        self.model_ = train(table, unused(target), ranks=options.pop("ranks"), **options)

    def apply(self, X: Any) -> NDArray[np.int64]:  # noqa: N803
        """Return the node at which each row ends, breadth first. A forest has a column a tree."""
        table = self._table_of(X)
        return self.model_.apply(table, threads=self._threads())

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return self._by_feature(self.model_.importances)

    def _by_feature(self, by_column: dict[str, float]) -> NDArray[np.float64]:
        """Order figures as the columns of X. A column that the model left out gets 0."""
        return np.array([by_column.get(name, 0.0) for name in self._names()])

    def _threads(self) -> int:
        return parse_threads(self.n_jobs, "n_jobs")

    def _names(self) -> list[str]:
        """Return the names of the columns that `fit` was given. The model may lack some."""
        unnamed = (f"x{place}" for place in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", unnamed))

    def _table_of(self, rows: Any) -> dict[str, Any]:
        """Check an X to predict for, and return its columns by name."""
        check_is_fitted(self)
        columns: Any = self._columns_of(rows, reset=False)
        names = self._names()
        if issparse(columns):  # a lone leaf tests nothing, but needs a column to count the rows
            tested = {self.model_.columns[0], *(c.name for c in self.model_._predictor.columns)}
            places = [place for place, name in enumerate(names) if name in tested]
            names, columns = [names[place] for place in places], _dense(columns[places])
        return dict(zip(names, columns, strict=True))

    def _columns_of(self, rows: Any, reset: bool) -> Any:
        """Check X, and return a list of its columns, or a sparse matrix with a row for each.

        `reset` is scikit-learn's: True in `fit`, which records the columns that later calls must
        have.
        """
        if hasattr(rows, "columns"):
            frame = Frame(rows)
            # An older pickle may have been fitted on an index, as on any other column.
            index = set(frame.index_columns).difference(() if reset else self._names())
            names = [name for name in frame.columns if name not in index]
            # Before 1.9, scikit-learn finds no names in a recent Polars frame. It finds those of
            # an Arrow table in every version, and without pandas.
            header = pa.table(dict.fromkeys(names, pa.nulls(0)))
            named = rows if hasattr(rows, "iloc") else header
            validate_data(self, named, reset=reset, skip_check_array=True)
            return list(map(frame.array, names))
        dtype: Any = [np.float64, np.float32]
        if self.get_params()["categorical"] is not None:  # a list of rows may mix words and numbers
            dtype = None if isinstance(rows, np.ndarray) or issparse(rows) else object
        matrix = validate_data(
            self, rows, reset=reset, dtype=dtype, accept_sparse="csc", ensure_all_finite=False
        )
        return matrix.T if issparse(matrix) else list(np.ascontiguousarray(matrix.T))


class Classifying(ClassifierMixin, Estimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        columns, y = self._checked(X, y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        labels = pa.DictionaryArray.from_arrays(codes.astype(np.int32), _as_labels(classes))
        self._train(columns, "class", labels, sample_weight, task="classification")
        self.classes_ = classes
        return self

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        shares = self.predict_proba(X)
        return np.asarray(self.classes_[likeliest(shares)])

    def predict_proba(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        table = self._table_of(X)
        places = {label: place for place, label in enumerate(_as_labels(self.classes_))}
        known = self.model_.predict_proba(table, threads=self._threads())
        shares = np.zeros((len(known), len(places)))  # the model lacks a class of no weight
        shares[:, [places[each] for each in self.model_.classes.tolist()]] = known
        return shares


class Regressing(RegressorMixin, Estimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.get_params()["criterion"] == "poisson"
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:  # noqa: N803
        columns, y = self._checked(X, y)
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        self._train(columns, "y", y, sample_weight, task="regression")
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:  # noqa: N803
        table = self._table_of(X)
        return self.model_.predict(table, threads=self._threads())


def _in_our_terms(parameters: dict[str, Any], rows: int) -> dict[str, Any]:
    """Turn scikit-learn's names and conventions into options of `train`."""
    options = dict(parameters)
    options["criterion"] = _CRITERIA.get(options["criterion"], options["criterion"])
    options["max_leaves"] = options.pop("max_leaf_nodes")
    options["threads"] = parse_threads(options.pop("n_jobs"), "n_jobs")
    for name, least in (("min_samples_split", 2), ("min_samples_leaf", 1)):
        if isinstance(share := options[name], float | np.floating):
            if not 0 < share <= 1:
                raise InputError(f"{name} is a whole number of rows, or a share from 0 to 1")
            options[name] = max(math.ceil(share * rows), least)
    return options


def seed_from(state: Any) -> int:
    """Turn a `random_state` that is not None into a seed."""
    return int(state if isinstance(state, Integral) else check_random_state(state).randint(2**31))


def _dense(columns: Any) -> list[NDArray[Any]]:
    """Expand a sparse matrix that has a row for each column, unless it would not fit in memory."""
    width, rows = columns.shape
    needed, room = width * rows * columns.dtype.itemsize, available_bytes()
    if needed > room:
        raise InputError(
            f"a tree needs dense columns, and {rows:,} rows of {width:,} sparse ones would take "
            f"{format_size(needed)}, with {format_size(room)} of memory free. Select fewer "
            "columns, or pass categories as they are, without one-hot encoding"
        )
    return list(columns.toarray(order="C"))


def _as_labels(classes: NDArray[Any]) -> list[Any]:
    """Return the classes as a model holds them: as numbers or booleans, or else as text."""
    return list(classes.tolist() if classes.dtype.kind in "biuf" else map(str, classes))


def _as_weights(given: Any, rows: int) -> NDArray[np.float64]:
    if np.isscalar(given):
        given = np.full(rows, given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows")
    return np.asarray(weights)
