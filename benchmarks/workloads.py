"""The tables that the benchmarks train on."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from partree.data.agrawal import Agrawal, Recipe

TEST_ROWS = 100_000


@dataclass
class Table:
    """Every program gets the same numbers, with text already coded."""

    columns: dict[str, np.ndarray]
    labels: np.ndarray
    categorical: list[str] = field(default_factory=list)

    def rows(self, start, stop):
        columns = {name: values[start:stop].copy() for name, values in self.columns.items()}
        return Table(columns, self.labels[start:stop].copy(), self.categorical)

    def matrix(self):
        """float32, which every peer converts to, or takes as it is."""
        return np.column_stack(list(self.columns.values())).astype(np.float32)


@dataclass
class Workload:
    train: Table
    test: Table
    depth: int | None = 12


def shared_data():
    return Path(os.environ["PARTREE_DATA"]) if os.environ.get("PARTREE_DATA") else None


def agrawal(start, stop):
    source = Agrawal(Recipe(rows=stop, function=7, label_noise=0.05))
    *columns, labels = zip(*source.batches(source.columns, start, stop), strict=True)
    joined = [pa.concat_arrays(list(parts)).to_numpy().astype(np.float32) for parts in columns]
    named = dict(zip(source.columns, joined, strict=False))
    return Table(named, np.concatenate([part.indices.to_numpy() for part in labels]))


def workload_a(rows=1_000_000, depth=12):
    return Workload(agrawal(0, rows), agrawal(rows, rows + TEST_ROWS), depth)


def classification(rows, dtype, test_rows=TEST_ROWS, **shape):
    from sklearn.datasets import make_classification

    matrix, labels = make_classification(rows + test_rows, random_state=0, **shape)
    table = Table({f"x{i}": column for i, column in enumerate(matrix.T.astype(dtype))}, labels)
    return Workload(table.rows(0, rows), table.rows(rows, None))


def workload_b():
    shape = {"n_features": 28, "n_informative": 14, "n_redundant": 4, "flip_y": 0.05}
    return classification(1_000_000, np.float32, **shape)


def workload_c():
    if shared_data() is None:
        return None
    folder = shared_data() / "census-income"
    train, test = (pq.read_table(folder / f"{part}.parquet") for part in ("train", "test"))
    both = pa.concat_tables([train, test]).drop_columns("instance_weight").combine_chunks()
    text = [each.name for each in both.schema if pa.types.is_large_string(each.type)]
    columns = {
        name: column.chunk(0).dictionary_encode("encode").indices.to_numpy()
        if name in text
        else column.to_numpy().astype(np.float32)
        for name, column in zip(both.column_names, both.columns, strict=True)
    }
    labels = columns.pop("class")
    table = Table(columns, labels, [name for name in text if name != "class"])
    return Workload(table.rows(0, len(train)), table.rows(len(train), None))


def workload_d():
    shape = {"n_features": 16, "n_informative": 12, "n_classes": 26, "n_clusters_per_class": 1}
    return classification(500_000, np.float64, **shape)


def workload_wide():
    return classification(20_000, np.float32, 5000, n_features=2000, n_informative=20, flip_y=0.05)


WORKLOADS = {
    "A": workload_a,
    "A-full": lambda: workload_a(depth=None),
    "B": workload_b,
    "C": workload_c,
    "D": workload_d,
    "wide": workload_wide,
}
