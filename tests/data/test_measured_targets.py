"""Any warning that a test does not expect fails it."""

import numpy as np
import pytest

import partree
from tests.data.tables import load

PRICES = np.random.default_rng(0).lognormal(7, 1, 3000).astype(int) + 300


def with_target(labels):
    return {"x": np.arange(len(labels)), "y": labels}


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(PRICES, id="prices"),
        pytest.param(PRICES.astype(float), id="whole floats"),
        pytest.param([f"${price:,}" for price in PRICES], id="prices with a unit"),
        pytest.param(PRICES[:50], id="a small table"),
        pytest.param(np.arange(9000) % 300 - 60, id="delays in minutes"),
        pytest.param(np.arange(30_000) % 2000, id="counts with no gaps"),
    ],
)
def test_a_target_that_looks_measured_gets_a_warning(save, labels):
    for data in (with_target(labels), save(with_target(labels))):
        with pytest.warns(partree.PartreeWarning, match="'y' has .* looks like a measurement"):
            assert load(data).n_classes == len(set(labels))


@pytest.mark.parametrize(
    "labels",
    [
        pytest.param(np.arange(3000) % 1000, id="a thousand numbered classes"),
        pytest.param(np.arange(280) % 40 + 1, id="few rows in each numbered class"),
        pytest.param(np.delete(np.arange(400), slice(5, None, 9)), id="some numbers unused"),
        pytest.param(np.arange(2000) % 90 * 11 + 100, id="industry codes"),
        pytest.param([f"{code * 7:05}" for code in range(500)], id="zero-padded codes"),
        pytest.param([f"species {n}" for n in range(2000)], id="names"),
        pytest.param(np.arange(32) * 1000, id="few values"),
    ],
)
def test_many_real_classes_get_none(labels):
    assert load(with_target(labels)).n_classes == len(set(labels))


@pytest.mark.parametrize(
    ("file", "target", "is_measured"),
    [
        ("regression/diamonds.parquet", "price", True),
        ("regression/california.parquet", "median_house_value", True),
        ("statlog/letter-train.csv", "class", False),
        ("uci/soybean.csv", "class", False),
        pytest.param("large/kdd99-test.parquet", "class", False, marks=pytest.mark.thorough),
    ],
)
def test_public_targets(public_data, recwarn, file, target, is_measured):
    load(public_data / file, target)
    assert any("measurement" in str(each.message) for each in recwarn) == is_measured
