import pytest

import partree
from benchmarks import statlog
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
