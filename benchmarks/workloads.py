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

    @property
    def is_regression(self):
        return self.labels.dtype.kind == "f"

    def matrix(self):
        """float32, which every peer converts to, or takes as it is."""
        return np.column_stack(list(self.columns.values())).astype(np.float32)


@dataclass
class Workload:
    train: Table
    test: Table
    depth: int | None = 12
    criterion: str = "gini"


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
    return _parted(table, rows)


def workload_b():
    shape = {"n_features": 28, "n_informative": 14, "n_redundant": 4, "flip_y": 0.05}
    return classification(1_000_000, np.float32, **shape)


def workload_noise(rows=1_000_000):
    random, total = np.random.default_rng(0), rows + TEST_ROWS
    columns = {f"x{i}": random.random(total, np.float32) for i in range(12)}
    return _parted(Table(columns, random.integers(2, size=total)), rows)


def regression(maker, rows=1_000_000, **shape):
    from sklearn import datasets

    matrix, targets = getattr(datasets, maker)(rows + TEST_ROWS, random_state=0, **shape)
    columns = {f"x{i}": column for i, column in enumerate(matrix.T.astype(np.float32))}
    return _parted(Table(columns, targets.astype(np.float32)), rows)


def workload_c():
    files = ("census-income/train.parquet", "census-income/test.parquet")
    return _from_two_files(*files, leave_out=["instance_weight"])


def workload_kdd():
    return _from_two_files("large/kdd99-train.parquet", "large/kdd99-test.parquet")


def workload_flights():
    """Late is 15 minutes or more. Of the flights that arrived, every tenth is held out."""
    if shared_data() is None:
        return None
    flights = pq.read_table(shared_data() / "large" / "nycflights13.parquet")
    flights = flights.filter(flights["arr_delay"].is_valid())
    flights = flights.append_column("class", pa.array(flights["arr_delay"].to_numpy() >= 15))
    flights = flights.drop_columns(["arr_delay", "arr_time", "air_time", "dep_time", "dep_delay"])
    is_held_out = np.arange(len(flights)) % 10 == 9
    ordered = flights.take(np.argsort(is_held_out, kind="stable"))
    return _parted(_coded(ordered), int((~is_held_out).sum()))


def _from_two_files(train_file, test_file, leave_out=()):
    if shared_data() is None:
        return None
    train, test = (pq.read_table(shared_data() / file) for file in (train_file, test_file))
    return _parted(_coded(pa.concat_tables([train, test]).drop_columns(leave_out)), len(train))


def _coded(table):
    """Text becomes codes, which each program takes as categories if it can."""
    text = [each.name for each in table.schema if pa.types.is_large_string(each.type)]
    columns = {
        name: column.combine_chunks().dictionary_encode("encode").indices.to_numpy()
        if name in text
        else column.to_numpy().astype(np.float32)
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    labels = columns.pop("class").astype(np.int32)
    return Table(columns, labels, [name for name in text if name != "class"])


def _parted(table, train_rows):
    return Workload(table.rows(0, train_rows), table.rows(train_rows, None))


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
    "noise": workload_noise,
    "flights": workload_flights,
    "kdd": workload_kdd,
}
REGRESSIONS = {
    "friedman": lambda: regression("make_friedman1", n_features=10, noise=1),
    "linear": lambda: regression("make_regression", n_features=28, n_informative=14, noise=50),
}
