import os

import numpy as np
import pytest

import partree
from partree.sizes import format_size, parse_size
from partree.storage.piles import Piles
from partree.storage.store import Store


@pytest.fixture
def store(tmp_path):
    on_disk = Store(10_000, str(tmp_path))
    on_disk.spill()
    return on_disk


def test_blocks_that_come_and_go_never_overlap(store):
    rng, kept = np.random.default_rng(0), {}
    for _ in range(2000):
        rows = int(rng.integers(2 ** rng.integers(1, 12)))
        arrays = [rng.integers(99, size=rows), rng.random((rows, 3), np.float32)]
        kept[rng.integers(40)] = store.keep(*arrays), arrays
    for block, arrays in kept.values():
        for place, array in enumerate(arrays):
            np.testing.assert_array_equal(block.read(place - 2, 3, 700), array[3:700])
    assert os.fstat(store._file._descriptor).st_size < store.transfers().bytes_written / 4


def test_the_counts_are_the_bytes_that_moved(store):
    store.keep(np.zeros(100), np.zeros(10, np.int32)).read(0, 10, 35)
    assert store.transfers() == (25 * 8, 840)


def test_the_scratch_file_has_no_name(store, tmp_path):
    assert store.keep(np.ones(5)).read(0).sum() == 5
    assert not list(tmp_path.iterdir())


def test_piles_keep_the_order_of_adding(store):
    places = np.random.default_rng(0).integers(5, size=999, dtype=np.int32)
    piles = Piles(store, 6)
    for rows in np.array_split(np.arange(999), 7):
        piles.add(places[rows], rows)
    for pile in range(6):
        np.testing.assert_array_equal(piles.take(pile)[0], np.flatnonzero(places == pile))


@pytest.mark.parametrize(
    ("text", "size"),
    [("500M", 5e8), ("500 mb", 5e8), ("2.5G", 2.5e9), ("1GiB", 2**30), (123_456, 123_456)],
)
def test_sizes_as_they_are_typed(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("text", ["500", "", "-1G", "1,5G", "lots", True, "1e9M"])
def test_bad_sizes(text):
    with pytest.raises(partree.InputError, match="bad memory"):
        parse_size(text)


def test_a_printed_size_is_enough_when_typed_back():
    for size in np.geomspace(1e4, 1e14, 500).astype(int).tolist():
        assert size <= parse_size(format_size(size)) <= 1.01 * size
