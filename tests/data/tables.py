"""Small tables, and what partree reads from them."""

import csv
import datetime
import io
import math
import random

import partree
from partree.comm.communicator import Communicator
from partree.data.given import as_data
from partree.data.loading.shards import load_shard
from partree.options import parse_options
from partree.storage.store import Store


def load(data, target="y", **options):
    parsed = parse_options({"target": target, **options})
    return load_shard(as_data(data), parsed, Communicator(), Store())


def read(data, target="y", **options):
    """The rows as they were understood: a list for each column, with None for missing."""
    shard = load(data, target, **options)
    table = {}
    for column, array in zip(shard.schema.columns, shard.whole().columns, strict=True):
        if column.is_categorical:
            table[column.name] = [(*column.categories, None)[code] for code in array]
        else:
            table[column.name] = [None if math.isnan(value) else value for value in array.tolist()]
    classes = shard.schema.target.classes
    return table | {shard.schema.target.name: [classes[code] for code in shard.whole().labels]}


def kinds(data, target="y", **options):
    return {column.name: column.kind for column in load(data, target, **options).schema.columns}


def grow(data, target="y", **options):
    return partree.train(data, target, prune="none", **options)


def as_text(table, **dialect):
    text = io.StringIO()
    writer = csv.writer(text, **{"lineterminator": "\n", **dialect})
    writer.writerows([table, *zip(*table.values(), strict=True)])
    return text.getvalue()


def labelled(**columns):
    """The columns, and labels that alternate."""
    rows = len(next(iter(columns.values())))
    return columns | {"y": ["ab"[row % 2] for row in range(rows)]}


def microseconds(iso):
    moment = datetime.datetime.fromisoformat(iso)
    return (moment - datetime.datetime(1970, 1, 1)) / datetime.timedelta(microseconds=1)


def customers(rows=120):
    """Every kind of column, with gaps. The labels are random, so a full tree tests them all."""
    draw = random.Random(1)

    def column(make):
        return [None if draw.random() < 0.08 else make() for _ in range(rows)]

    first_day = datetime.datetime(2023, 1, 1)
    return {
        "income": column(lambda: round(draw.uniform(500, 9000), 2)),
        "age": column(lambda: draw.randint(18, 80)),
        "city": column(lambda: draw.choice(["Zürich", "Lyon", "Washington, DC", "北京"])),
        "joined": column(lambda: first_day.date() + datetime.timedelta(draw.randrange(600))),
        "seen": column(lambda: first_day + datetime.timedelta(0, draw.uniform(0, 1e6))),
        "opens": column(lambda: datetime.time(draw.randrange(24), draw.randrange(60))),
        "member": column(lambda: draw.random() < 0.5),
        "y": [draw.choice(["yes", "no"]) for _ in range(rows)],
    }
