from contextlib import suppress
from unittest import SkipTest

import pandas as pd
import pytest
from sklearn.utils.estimator_checks import estimator_checks_generator

import partree
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", [partree.ForestClassifier, partree.ForestRegressor])
def test_it_passes_scikit_learns_checks_but_those_of_weights(estimator):
    """In those too, a weight is not the same as a repeated row, which is drawn on its own."""
    names = []
    for checked, check in estimator_checks_generator(estimator(5)):
        names.append(name := getattr(check, "func", check).__name__)
        if not name.startswith("check_sample_weight_equivalence"):
            with suppress(SkipTest):
                check(checked)
    assert len(names) > 50


def test_its_parameters_are_the_options_of_train():
    frame = pd.DataFrame(large_mixed(600))
    settings = {"max_features": 0.5, "min_samples_leaf": 0.01, "random_state": 3}
    fitted = partree.ForestClassifier(4, **settings).fit(frame.iloc[:, :-1], frame["class"])
    expected = partree.train(frame, "class", trees=4, max_features=3, min_samples_leaf=6, seed=3)
    assert fitted.model_.hash == expected.hash
    assert fitted.oob_score_ == expected.report["out_of_bag"]["accuracy"]
    assert fitted.permutation_importances_.tolist() == [*expected.permutation_importances.values()]
