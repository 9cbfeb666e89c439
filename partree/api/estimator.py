"""partree as scikit-learn's classifier and regressor."""

import math
from numbers import Integral
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.sparse import csr_matrix, issparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Bunch, check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from partree.api.defaults import with_defaults
from partree.api.entry import train
from partree.data.readers.frames import Frame
from partree.data.schema import fold
from partree.errors import InputError
from partree.options import parse_options, parse_threads
from partree.pruning.cost_complexity import pruning_path
from partree.pruning.settings import METHODS_OF
from partree.sizes import format_size
from partree.storage.budget import available_bytes
from partree.tree.importance import impurities
from partree.tree.tree import likeliest

_CRITERIA = {"squared_error": "squared-error", "log_loss": "entropy"}
_ABOUT_FOLDS = ("algorithm", "prune", "max_leaves", "positive", *METHODS_OF)


class _Tree(BaseEstimator):  # type: ignore[misc]
    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(vars(type(self)()) | state)  # older pickles lack later parameters

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def _checked(self, rows: Any, y: Any) -> tuple[list[Any], NDArray[Any]]:
        if y is None:
            name = type(self).__name__
            raise InputError(f"{name} requires y to be passed, but the target y is None")
        columns = self._columns_of(rows, reset=True)
        return _dense(columns) if issparse(columns) else columns, column_or_1d(y, warn=True)

    def _train(self, columns: list[Any], target: str, y: Any, weights: Any, **fixed: Any) -> None:
        names = self._names()

        def unused(name: str) -> str:
            while fold(name) in map(fold, names):
                name += "_"
            return name

        def name_of(column: Any) -> str:
            is_place = isinstance(column, int | np.integer) and 0 <= column < len(names)
            return names[column] if is_place else str(column)

        table = dict(zip(names, columns, strict=True)) | {unused(target): y}
        options = _in_our_terms(self.get_params(), len(y)) | fixed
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
        """The node at which each row ends. Nodes are numbered breadth first."""
        table = self._table_of(X)
        return self.model_.apply(table, threads=self._threads())

    def decision_path(self, X: Any) -> Any:  # noqa: N803
        """A sparse (rows, nodes) matrix, with a 1 at each node that a row passes."""
        ends, parent = self.apply(X), self.model_._tree.parent
        rows, nodes = [np.arange(len(ends))], [ends]
        while nodes[-1].any():
            rows.append(rows[-1][nodes[-1] > 0])
            nodes.append(parent[nodes[-1][nodes[-1] > 0]])
        cells = np.concatenate(rows), np.concatenate(nodes)
        return csr_matrix((np.ones(len(cells[0]), np.int64), cells), (len(ends), len(parent)))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:  # noqa: N803
        """`ccp_alphas`, at each of which the unpruned tree shrinks, and its `impurities` there."""
        no_pruning = dict.fromkeys(METHODS_OF.keys() & self.get_params()) | {"one_se": False}
        model = clone(self).set_params(prune="none", **no_pruning).fit(X, y, sample_weight).model_
        risks = impurities(model._tree, model.options["criterion"])
        alphas, totals = pruning_path(model._tree, risks)
        return Bunch(ccp_alphas=alphas, impurities=totals)

    def get_depth(self) -> int:
        check_is_fitted(self)
        return self.model_.depth

    def get_n_leaves(self) -> int:
        check_is_fitted(self)
        return int(self.model_._tree.is_leaf.sum())

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        check_is_fitted(self)
        return np.array([self.model_.importances.get(name, 0.0) for name in self._names()])

    def _threads(self) -> int:
        return parse_threads(self.n_jobs, "n_jobs")

    def _names(self) -> list[str]:
        """Of the columns that `fit` was given. The model may have left some out."""
        unnamed = (f"x{place}" for place in range(self.n_features_in_))
        return list(getattr(self, "feature_names_in_", unnamed))

    def _table_of(self, rows: Any) -> dict[str, Any]:
        check_is_fitted(self)
        columns: Any = self._columns_of(rows, reset=False)
        names = self._names()
        if issparse(columns):  # a lone leaf tests nothing, but needs a column to count the rows
            tested = {self.model_.columns[0], *(c.name for c in self.model_._predictor.columns)}
            places = [place for place, name in enumerate(names) if name in tested]
            names, columns = [names[place] for place in places], _dense(columns[places])
        return dict(zip(names, columns, strict=True))

    def _columns_of(self, rows: Any, reset: bool) -> Any:
        """A list of columns, or a sparse matrix with a row for each."""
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


class TreeClassifier(ClassifierMixin, _Tree):  # type: ignore[misc]
    """An exact decision tree. A data frame's text, categories and missing values go in as they are.

    The parameters are the options of `partree.train`, where None is the algorithm's default. So
    unlike scikit-learn's own tree, it is pruned unless `prune="none"`. `categorical`, `parse` and
    `attribute_costs` take names or positions, and the first a mask. `ranks` launches that many
    MPI ranks for each fit. `n_jobs` is `threads`, for fitting and for predicting, and
    `max_leaf_nodes` is `max_leaves`. A float for a `min_samples` is a share of the rows.
    `random_state` draws the folds of cost-complexity pruning, and changes no other tree.

    Attributes:
        model_: The `partree.Model`, to print, save or export.
        classes_, n_features_in_, feature_names_in_, feature_importances_: As in scikit-learn.
    """

    def __init__(
        self,
        *,
        algorithm: str = "auto",
        criterion: str | None = None,
        prune: str | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float | None = None,
        min_samples_leaf: float | None = None,
        min_impurity_decrease: float | None = None,
        chi_square: float | None = None,
        class_weight: Any = None,
        attribute_costs: Any = None,
        confidence: float | None = None,
        ccp_alpha: float | None = None,
        cp: float | None = None,
        folds: int | None = None,
        seed: int | None = None,
        random_state: Any = None,
        one_se: bool = False,
        public_bound: str | None = None,
        positive: Any = None,
        bins: int | None = None,
        categorical: Any = None,
        parse: Any = None,
        layout: str | None = None,
        memory: str | int | None = None,
        scratch: str | None = None,
        ranks: int = 1,
        n_jobs: int | None = 1,
    ) -> None:
        self.__dict__.update({k: v for k, v in locals().items() if k != "self"})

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


class TreeRegressor(RegressorMixin, _Tree):  # type: ignore[misc]
    """An exact regression tree, which takes the same data as `TreeClassifier`.

    The parameters are the options of `partree.train`, where None is the default. So unlike
    scikit-learn's own tree, it is pruned, and has 5 rows a leaf or more. `criterion` is
    "squared-error" (or "squared_error") or "poisson". For counts with exposure, fit the rates, with
    the exposures as `sample_weight`.

    Attributes:
        model_: The `partree.Model`, to print, save or export.
        n_features_in_, feature_names_in_, feature_importances_: As in scikit-learn.
    """

    def __init__(
        self,
        *,
        algorithm: str = "auto",
        criterion: str | None = None,
        prune: str | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float | None = None,
        min_samples_leaf: float | None = None,
        min_impurity_decrease: float | None = None,
        attribute_costs: Any = None,
        ccp_alpha: float | None = None,
        cp: float | None = None,
        folds: int | None = None,
        seed: int | None = None,
        random_state: Any = None,
        one_se: bool = False,
        bins: int | None = None,
        categorical: Any = None,
        parse: Any = None,
        memory: str | int | None = None,
        scratch: str | None = None,
        ranks: int = 1,
        n_jobs: int | None = 1,
    ) -> None:
        self.__dict__.update({k: v for k, v in locals().items() if k != "self"})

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
    """scikit-learn's names and habits, as options of `train`."""
    options = dict(parameters)
    options["criterion"] = _CRITERIA.get(options["criterion"], options["criterion"])
    options["max_leaves"] = options.pop("max_leaf_nodes")
    options["threads"] = parse_threads(options.pop("n_jobs"), "n_jobs")
    for name, least in (("min_samples_split", 2), ("min_samples_leaf", 1)):
        if isinstance(share := options[name], float | np.floating):
            if not 0 < share <= 1:
                raise InputError(f"{name} is a whole number of rows, or a share from 0 to 1")
            options[name] = max(math.ceil(share * rows), least)
    state = options.pop("random_state")
    if state is not None and options["seed"] is None and _draws_folds(options):
        options["seed"] = (
            state if isinstance(state, Integral) else check_random_state(state).randint(2**31)
        )
    return options


def _draws_folds(options: dict[str, Any]) -> bool:
    """Nothing else in a tree depends on chance."""
    return bool(
        with_defaults(
            parse_options({"target": "", **{name: options.get(name) for name in _ABOUT_FOLDS}})
        ).folds
    )


def _dense(columns: Any) -> list[NDArray[Any]]:
    """From a sparse matrix with a row for each column. A cell that it leaves out is 0."""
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
    return list(classes.tolist() if classes.dtype.kind in "biuf" else map(str, classes))


def _as_weights(given: Any, rows: int) -> NDArray[np.float64]:
    if np.isscalar(given):
        given = np.full(rows, given)
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, and there are {rows} rows")
    return np.asarray(weights)
