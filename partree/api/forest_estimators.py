"""partree's forests as scikit-learn's classifier and regressor."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from partree.api.estimator_base import Classifying, Estimator, Regressing, seed_from
from partree.api.forest import Forest


class _Forest(Estimator):
    model_: Forest

    def _own_options(self, options: dict[str, Any]) -> dict[str, Any]:
        state = options.pop("random_state")
        options["trees"] = options.pop("n_estimators")
        return options | {"seed": None if state is None else seed_from(state)}

    @property
    def oob_score_(self) -> float:
        """The accuracy or R² of each row's prediction by the trees that did not see it."""
        measures = (self.model_.report or {}).get("out_of_bag") or {}
        score = measures.get("accuracy", measures.get("r2"))
        return np.nan if score is None else float(score)

    @property
    def permutation_importances_(self) -> NDArray[np.float64]:
        return self._by_feature(self.model_.permutation_importances)


class ForestClassifier(Classifying, _Forest):
    """An exact random forest, which takes the same data as `TreeClassifier`.

    `n_estimators` is `trees`, and `random_state` is `seed`, so None gives one forest every time.
    The other parameters are as in `TreeClassifier`, where None is the default.

    Attributes:
        model_: The `partree.Forest`.
        oob_score_, permutation_importances_: From the rows that each tree did not see.
        classes_, n_features_in_, feature_names_in_, feature_importances_: As in scikit-learn.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str | None = None,
        max_features: str | float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float | None = None,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float | None = None,
        min_impurity_decrease: float | None = None,
        class_weight: Any = None,
        attribute_costs: Any = None,
        random_state: Any = None,
        categorical: Any = None,
        parse: Any = None,
        ranks: int = 1,
        n_jobs: int | None = 1,
    ) -> None:
        self.__dict__.update({k: v for k, v in locals().items() if k != "self"})


class ForestRegressor(Regressing, _Forest):
    """An exact regression forest, with the parameters and attributes of `ForestClassifier`.

    It has no `class_weight` or `classes_`. By default a node tries a third of the columns, and a
    leaf has 5 rows or more.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str | None = None,
        max_features: str | float | None = None,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        min_samples_split: float | None = None,
        min_samples_leaf: float | None = None,
        min_weight_fraction_leaf: float | None = None,
        min_impurity_decrease: float | None = None,
        attribute_costs: Any = None,
        random_state: Any = None,
        categorical: Any = None,
        parse: Any = None,
        ranks: int = 1,
        n_jobs: int | None = 1,
    ) -> None:
        self.__dict__.update({k: v for k, v in locals().items() if k != "self"})
