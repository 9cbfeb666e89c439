"""partree's trees as scikit-learn's classifier and regressor."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.utils import Bunch
from sklearn.utils.validation import check_is_fitted

from partree.api.defaults import with_defaults
from partree.api.estimator_base import Classifying, Estimator, Regressing, seed_from
from partree.options import parse_options
from partree.pruning.cost_complexity import pruning_path
from partree.pruning.settings import METHODS_OF
from partree.tree.importance import impurities

# The options that decide whether pruning cross-validates.
_ABOUT_FOLDS = ("algorithm", "prune", "max_leaves", "positive", *METHODS_OF)


class _Tree(Estimator):
    def _own_options(self, options: dict[str, Any]) -> dict[str, Any]:
        state = options.pop("random_state")
        if state is not None and options["seed"] is None and _draws_folds(options):
            options["seed"] = seed_from(state)
        return options

    def decision_path(self, X: Any) -> Any:  # noqa: N803
        """Return a sparse (rows, nodes) matrix, with a 1 at each node that a row passes."""
        ends, parent = self.apply(X), self.model_._tree.parent
        rows, nodes = [np.arange(len(ends))], [ends]
        while nodes[-1].any():
            rows.append(rows[-1][nodes[-1] > 0])
            nodes.append(parent[nodes[-1][nodes[-1] > 0]])
        cells = np.concatenate(rows), np.concatenate(nodes)
        return csr_matrix((np.ones(len(cells[0]), np.int64), cells), (len(ends), len(parent)))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Any:  # noqa: N803
        """Return the `ccp_alphas` at which the full tree shrinks, and its `impurities` there."""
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


class TreeClassifier(Classifying, _Tree):
    """An exact decision tree. A data frame's text, categories and missing values go in as they are.

    The parameters are the options of `partree.train`, where None is the algorithm's default. So
    unlike scikit-learn's own tree, it is pruned unless `prune="none"`. `categorical`, `parse` and
    `attribute_costs` take names or positions, and `categorical` also takes a boolean mask. `ranks`
    launches that many MPI ranks for each fit. `n_jobs` is `threads`, for fitting and predicting,
    and `max_leaf_nodes` is `max_leaves`. A float for a `min_samples` is a share of the rows.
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


class TreeRegressor(Regressing, _Tree):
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


def _draws_folds(options: dict[str, Any]) -> bool:
    """Return whether pruning will cross-validate. Nothing else in a tree depends on chance."""
    about_folds = {name: options.get(name) for name in _ABOUT_FOLDS}
    return bool(with_defaults(parse_options({"target": "", **about_folds})).folds)
