"""A run that is refused for its budget succeeds with the first size that it is advised."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import partree
from partree.data import limits
from partree.data.loading.distinct import DistinctCount
from partree.sizes import parse_size
from tests.budgets import advised_memory

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
STUMP = {"max_depth": 1, "prune": "none"}


def write_ids(path, rows, ids, classes=2, group_rows=1000):
    numbers = np.arange(rows)
    words = pa.array(numbers % ids).cast(pa.string())
    table = pa.table({"id": words, "y": numbers % classes})
    pq.write_table(table, path, row_group_size=group_rows)
    return path


@pytest.fixture
def every_category_counts(monkeypatch):
    monkeypatch.setattr(limits, "_SMALL_DICTIONARIES", 0)


@pytest.mark.usefixtures("every_category_counts")
@pytest.mark.parametrize(
    ("rows", "ids"),
    [(3000, 3000), (6000, 1500), pytest.param(40_000, 20_000, marks=pytest.mark.thorough)],
)
def test_the_advice_for_ids_is_enough_and_not_much_more(tmp_path, rows, ids):
    path = write_ids(tmp_path / "ids.parquet", rows, ids)
    size = parse_size(advised_memory(path, "y", memory="100K", **STUMP))
    assert partree.train(path, "y", memory=size, **STUMP).hash == (
        partree.train(path, "y", **STUMP).hash
    )
    with pytest.raises(partree.InputError, match="stays in memory"):
        partree.train(path, "y", memory=int(0.9 * size), **STUMP)


@pytest.mark.usefixtures("every_category_counts")
def test_the_advice_covers_columns_and_classes_that_grow_late(tmp_path):
    rows = np.arange(6000)
    late = np.maximum(rows - 3000, 0)
    table = pa.table({"early": rows.astype(str), "late": late.astype(str), "y": late % 30})
    pq.write_table(table, path := tmp_path / "ids.parquet", row_group_size=500)
    size = advised_memory(path, "y", memory="100K", max_depth=0)
    assert partree.train(path, "y", memory=size, max_depth=0).nodes == 1


@pytest.mark.usefixtures("every_category_counts")
@pytest.mark.parametrize("algorithm", ["auto", "sliq-r", "sliq-d", "scalparc"])
def test_the_advice_for_a_dictionary_covers_what_the_algorithm_keeps(tmp_path, algorithm):
    path = write_ids(tmp_path / "ids.parquet", 50_000, 20, group_rows=50_000)
    options = STUMP | {"algorithm": algorithm}
    size = advised_memory(path, "y", memory="10K", **options)
    assert partree.train(path, "y", memory=size, **options).nodes == 3


@pytest.mark.usefixtures("every_category_counts")
def test_no_size_is_advised_where_none_would_do(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 9000)
    with pytest.raises(partree.InputError, match=r"5,000 categories.*the limit is 4,499"):
        partree.train(write_ids(tmp_path / "ids.parquet", 5000, 5000), "y", memory="100K")


@pytest.mark.thorough
def test_the_advice_for_half_a_million_ids(tmp_path):
    path = write_ids(tmp_path / "ids.parquet", 500_000, 500_000, group_rows=50_000)
    size = advised_memory(path, "y", memory="10M", **STUMP)
    assert partree.train(path, "y", memory=size, **STUMP).nodes == 3


@pytest.mark.parametrize("count", [0, 1, 16_383, 16_384, 70_000])
def test_a_sketch_bounds_the_words_of_overlapping_parts(count):
    words, total, other = [f"id{n}" for n in range(count)], DistinctCount(), DistinctCount()
    total.add(words[: count // 2])
    other.add(words[count // 3 :])
    total.absorb(other)
    least, most = total.bounds()
    assert 0.9 * count <= least <= count <= most <= 1.1 * count
