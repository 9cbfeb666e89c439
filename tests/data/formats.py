"""One small table in every kind of file that partree reads."""

import gzip
import sqlite3
import zipfile
from contextlib import closing

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from tests.data.tables import as_text

# What to pass as the data, and the file that holds its rows.
FILES = {
    "part.csv": "part.csv",
    "part.csv.gz": "part.csv.gz",
    "part.parquet": "part.parquet",
    "part.xlsx": "part.xlsx",
    "part.arff": "part.arff",
    "folder": "folder/part.csv",
    "partitioned": "partitioned/year=2024/part.parquet",
}


def cut_at(cut, rows=60):
    """Tables that differ only in `cut` make files of one size."""
    values = list(range(100, 100 + rows))
    return {"x": values, "y": [int(row > cut) for row in range(rows)]}


def write(path, table):
    """Nothing is compressed, so that a file's size does not depend on its digits."""
    path.parent.mkdir(parents=True, exist_ok=True)
    text, rows = as_text(table), list(zip(*table.values(), strict=True))
    if path.suffix == ".parquet":
        pq.write_table(pa.table(table), path, compression=None, use_dictionary=False)
    elif path.suffix == ".gz":
        path.write_bytes(gzip.compress(text.encode(), compresslevel=0, mtime=0))
    elif path.suffix == ".arff":
        header = "@relation r\n@attribute x numeric\n@attribute y {0,1}\n@data\n"
        path.write_text(header + text.partition("\n")[2])
    elif path.suffix == ".xlsx":
        _write_workbook(path, [list(table), *rows])
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("CREATE TABLE t (x, y)")
            database.executemany("INSERT INTO t VALUES (?, ?)", rows)
    else:
        path.write_text(text)


def _write_workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as packed:
        members = {name: packed.read(name) for name in packed.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_STORED) as stored:
        for name, content in members.items():
            stored.writestr(name, content)
