"""Sums of floats are near the exact ones, and the same in any order, batches and ranks."""

from fractions import Fraction

import numpy as np
import pytest

from partree.comm.communicator import Communicator
from partree.comm.float_sums import FloatSums

SIZE = 4  # the last sum gets no terms


def random_terms(rng):
    """They span from a few bits to nearly all doubles, and some are 0."""
    count, lowest = rng.integers(1, 80), rng.integers(-1080, 1000)
    highest = min(lowest + rng.choice([1, 30, 100, 2000]), 1010)
    terms = np.ldexp(rng.random(count), rng.integers(lowest, highest, count))
    return rng.integers(SIZE - 1, size=count), terms * (rng.random(count) < 0.9)


def totals_of(places, terms, batches, comm):
    sums = FloatSums(SIZE)
    for batch in batches:
        sums.add(places[batch], terms[batch])
    return sums.totals(comm).tolist()


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_totals_are_near_the_exact_sums_in_any_order_and_batches():
    for seed in range(150):
        rng = np.random.default_rng(seed)
        places, terms = random_terms(rng)
        totals = totals_of(places, terms, [slice(None)], Communicator())
        for place, total in enumerate(totals):
            exact = sum(map(Fraction, terms[places == place].tolist()), Fraction())
            assert abs(Fraction(total) - exact) <= exact / 2**51, seed
        for order in (np.argsort(terms), np.argsort(-terms), rng.permutation(len(terms))):
            batches = np.split(order, np.sort(rng.integers(len(terms) + 1, size=4)))
            assert totals_of(places, terms, batches, Communicator()) == totals, seed


def test_small_terms_are_not_lost_beside_a_large_one():
    sums = FloatSums(1)
    sums.add(0, np.array([2.0**53, *[1.0] * 1000]))
    assert sums.totals(Communicator()).tolist() == [2**53 + 1000]
