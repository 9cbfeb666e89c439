import pytest

import partree
from benchmarks import regression, statlog
from tests.tables import ALGORITHMS


@pytest.mark.parametrize("name", statlog.SETS)
@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_hybrid_mdl_is_within_reach_of_the_sliq_paper(public_data, name):
    accuracy, _ = statlog.measure(public_data / "statlog", name)
    assert accuracy >= statlog.SETS[name].paper_accuracy - 1.5


@pytest.mark.thorough
def test_census_income_matches_the_error_of_c45(public_data):
    folder = public_data / "census-income"
    models = [
        partree.train(folder / "train.parquet", "class", ignore="instance_weight", algorithm=name)
        for name in ALGORITHMS
    ]
    assert len({model.hash for model in models}) == 1
    assert models[0].evaluate(folder / "test.parquet")["accuracy"] >= 1 - 0.048


def test_the_sprint_papers_example_cuts_age_at_27_and_a_half(public_data):
    model = partree.train(public_data / "textbook" / "car-risk.csv", "risk", prune="none")
    assert str(model).lower().startswith("age <= 27.5")


@pytest.mark.thorough
@pytest.mark.parametrize("name", regression.SETS)
def test_default_regression_is_near_scikit_learns_best(public_data, name):
    ours, _, theirs, _ = regression.measure(public_data, name)
    assert ours <= 1.005 * theirs if regression.SETS[name].exposure else ours >= theirs - 0.04


def test_predicted_claims_add_up_to_the_true_ones(public_data):
    policies, _ = regression.rows_of(public_data, "bemtpl97")
    model = regression.train("bemtpl97", policies)
    expected = model.predict(policies) @ policies["expo"].to_numpy()
    assert model.leaves > 5
    assert expected == pytest.approx(policies["nclaims"].to_numpy().sum(), rel=1e-8)
