import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from partree.engine.lists.local_sort import LocalSorter
from partree.kernels.entries import Packing


def check_sort(values, row_bits):
    rows = np.arange(len(values))
    packing = Packing(row_bits, row_bits + 2)
    entries, distinct = LocalSorter(packing).sort(values, rows % 4 << row_bits | rows)
    order = np.argsort(values, kind="stable")
    np.testing.assert_array_equal(entries & (2**row_bits - 1), order)
    np.testing.assert_array_equal(entries >> row_bits & 3, order % 4)
    np.testing.assert_array_equal(distinct, np.unique(values))
    np.testing.assert_array_equal(distinct[entries >> packing.key_shift], values[order])


@given(
    arrays(st.sampled_from([np.float32, np.float64]), st.integers(0, 200)),
    st.sampled_from([8, 30, 31]),
)
def test_any_floats_sort_as_in_numpy(values, row_bits):
    check_sort(values, row_bits)


def test_floats_that_differ_only_in_their_last_bits():
    rng = np.random.default_rng(0)
    values = rng.choice([-3.0, 1.0, np.nan], 50_000) + rng.integers(999, size=50_000) * 2.0**-50
    check_sort(values, 16)
