"""The same rows and options give the tree that they gave in the release."""

import json
from pathlib import Path

import pytest

import partree
from tests.buckets import counting_tables_of_middle_size, with_buckets
from tests.budgets import on_disk_with_room_for
from tests.released.recorded_cases import LARGE, SMALL, case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

RECORDED = json.loads((Path(__file__).parent / "v1" / "hashes.json").read_text())


def of_auto(seeds):
    return [seed for seed in seeds if case(seed)[1]["algorithm"] == "auto"]


def differing(seeds, **run):
    """The seeds whose trees are not the recorded ones."""
    cases = zip(seeds, map(case, seeds), strict=True)
    return [
        seed
        for seed, (table, options) in cases
        if partree.train(table, "class", **options, **run).hash[:16] != RECORDED[seed]
    ]


def test_small_tables_keep_their_hashes():
    assert not differing(SMALL)


@pytest.mark.parametrize(("buckets", "threads"), [(2, 1), (4, 2), (16, 1)])
def test_small_tables_keep_their_hashes_when_they_are_counted(buckets, threads):
    with with_buckets(buckets):
        assert not differing(of_auto(SMALL[buckets % 7 :: 7]), threads=threads)


@pytest.mark.thorough
def test_large_tables_keep_their_hashes():
    assert not differing(LARGE)


@pytest.mark.thorough
@pytest.mark.parametrize("threads", [1, 2])
def test_large_tables_keep_their_hashes_when_they_are_counted(threads):
    with counting_tables_of_middle_size():
        assert not differing(of_auto(LARGE), threads=threads)


@pytest.mark.thorough
@pytest.mark.parametrize("threads", [1, 2])
def test_large_tables_keep_their_hashes_on_disk(threads):
    with on_disk_with_room_for(4000):
        assert not differing(of_auto(LARGE[threads::2]), threads=threads)
