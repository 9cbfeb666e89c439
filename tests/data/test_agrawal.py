"""The generator, against the definitions of Agrawal, Imielinski and Swami (1993)."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partree.data.agrawal import Agrawal, Recipe
from tests.data.tables import grow

PERCENT_IN_GROUP_A = [67.3, 38.4, 53.3, 38.4, 40.1, 40.0, 49.1, 98.0, 48.9, 99.8]

# For each age band, in thousands.
PAY = [(50, 100), (75, 125), (25, 75)]
LEVELS = [{0, 1}, {1, 2, 3}, {2, 3, 4}]
SALARY_IF_EDUCATED_OR_NOT = [((25, 75), (50, 100)), ((50, 100), (75, 125)), ((50, 100), (25, 75))]
LOAN_IF_PAID_OR_NOT = [((100, 300), (200, 400)), ((200, 400), (300, 500)), ((300, 500), (100, 300))]


def is_in_group_a(function, salary, commission, age, elevel, hvalue, hyears, loan, **_):
    def between(money, limits):
        return limits[0] * 1000 <= money <= limits[1] * 1000

    band = (age >= 40) + (age >= 60)
    educated, paid, total = elevel in LEVELS[band], between(salary, PAY[band]), salary + commission
    equity = 0.1 * hvalue * (hyears - 20) if hyears >= 20 else 0
    return [
        age < 40 or age >= 60,
        paid,
        educated,
        between(salary, SALARY_IF_EDUCATED_OR_NOT[band][0 if educated else 1]),
        between(loan, LOAN_IF_PAID_OR_NOT[band][0 if paid else 1]),
        between(total, PAY[band]),
        0.67 * total - 0.2 * loan - 20_000 > 0,
        0.67 * total - 5000 * elevel - 20_000 > 0,
        0.67 * total - 5000 * elevel - 0.2 * loan - 10_000 > 0,
        0.67 * total - 5000 * elevel + 0.2 * equity - 10_000 > 0,
    ][function - 1]


def generate(rows, start=0, stop=None, **recipe):
    source = Agrawal(Recipe(rows=rows, **recipe))
    batches = list(source.batches(source.columns, start, stop))
    return {
        name: np.concatenate([batch[place].to_numpy(zero_copy_only=False) for batch in batches])
        for place, name in enumerate(source.columns)
    }


def same(one, other, names):
    return all(np.array_equal(one[name], other[name]) for name in names)


@pytest.mark.parametrize("function", range(1, 11))
def test_each_label_follows_from_its_row(function):
    table = {name: values.tolist() for name, values in generate(5000, function=function).items()}
    people = [dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)]
    assert table["class"] == ["A" if is_in_group_a(function, **row) else "B" for row in people]


@pytest.mark.parametrize(("function", "percent"), list(enumerate(PERCENT_IN_GROUP_A, 1)))
def test_the_share_of_group_a(function, percent):
    labels = generate(200_000, function=function)["class"]
    assert 100 * np.mean(labels == "A") == pytest.approx(percent, abs=0.6 if percent < 90 else 0.15)


def test_attributes_fill_their_ranges_independently():
    table = generate(50_000)
    whole = {
        "age": (20, 80),
        "elevel": (0, 4),
        "car": (1, 20),
        "zipcode": (0, 8),
        "hyears": (1, 30),
    }
    for name, (low, high) in whole.items():
        assert np.unique(table[name]).tolist() == list(range(low, high + 1))
    assert np.array_equal(table["commission"] == 0, table["salary"] >= 75_000)
    house = table["hvalue"] / (9 - table["zipcode"])
    for values, low, high in [
        (table["salary"], 20e3, 150e3),
        (table["commission"][table["salary"] < 75_000], 10e3, 75e3),
        (house, 50e3, 150e3),
        (table["loan"], 0, 500e3),
    ]:
        quartiles = np.quantile((values - low) / (high - low), [0, 0.25, 0.5, 0.75, 1])
        assert quartiles == pytest.approx([0, 0.25, 0.5, 0.75, 1], abs=0.01)
    drawn = [house, *(table[name] for name in (*whole, "salary", "loan"))]
    assert np.corrcoef(drawn) == pytest.approx(np.eye(len(drawn)), abs=0.02)


EVERY_OPTION = {"seed": 5, "label_noise": 0.2, "perturbation": 0.05, "extra_columns": 2}


@pytest.fixture(scope="module")
def long_table():
    return generate(140_000, **EVERY_OPTION)


@settings(max_examples=40)
@given(start=st.integers(0, 99) | st.integers(131_000, 131_100), length=st.integers(1, 200))
def test_any_window_has_the_same_rows(long_table, start, length):
    window = generate(start + length + 3, start, start + length, **EVERY_OPTION)
    assert same(window, {name: long_table[name][start:][:length] for name in window}, long_table)


def test_another_seed_gives_other_rows():
    assert not np.isin(generate(50, seed=1)["loan"], generate(50, seed=2)["loan"]).any()


@pytest.mark.parametrize("noise", [0.1, 1.0])
def test_noise_flips_labels_only(noise):
    clean, noisy = generate(50_000), generate(50_000, label_noise=noise)
    assert np.mean(clean["class"] != noisy["class"]) == pytest.approx(noise, abs=0.005)
    assert same(clean, noisy, clean.keys() - {"class"})


def test_perturbation_moves_measurements_after_labelling():
    clean, moved = generate(20_000), generate(20_000, perturbation=0.1)
    assert same(clean, moved, ["class", "elevel", "car", "zipcode"])
    spans = {"salary": 130e3, "commission": 65e3, "age": 60, "hyears": 29, "loan": 500e3}
    for name, span in (spans | {"hvalue": (9 - clean["zipcode"]) * 100e3}).items():
        shifts = np.quantile((moved[name] - clean[name]) / span, [0, 0.5, 1])
        assert shifts == pytest.approx([-0.05, 0, 0.05], abs=0.002)


def test_extra_columns_are_noise_and_change_nothing_else():
    plain, wide = generate(20_000), generate(20_000, extra_columns=2)
    assert list(wide)[9:] == ["extra1", "extra2", "class"]
    assert same(plain, wide, plain)
    assert 0 <= wide["extra1"].min() < wide["extra1"].max() <= 1
    series = [wide["extra1"], wide["extra2"], wide["class"] == "A"]
    assert np.corrcoef(series) == pytest.approx(np.eye(3), abs=0.03)


def test_the_generator_trains_as_its_rows_do():
    model = grow(Agrawal(Recipe(rows=2000, function=1)), "class")
    assert model.leaves == 3
    assert model.hash == grow(generate(2000, function=1), "class").hash
