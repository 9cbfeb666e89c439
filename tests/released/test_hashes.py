"""The same rows and options give the tree that they gave in the release."""

import json
from pathlib import Path

import pytest

import partree
from tests.released.recorded_cases import LARGE, SMALL, case

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

RECORDED = json.loads((Path(__file__).parent / "v1" / "hashes.json").read_text())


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


@pytest.mark.thorough
def test_large_tables_keep_their_hashes():
    assert not differing(LARGE)
