"""Forests' files. Most damage gets a right checksum, so that the later checks are reached."""

import hashlib
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

import partree
from partree.forests.forest_file import MARK
from tests.fuzz.harness import Sample
from tests.fuzz.mutations import mutate_bytes, mutate_document
from tests.tables import large_mixed, large_summed

QUICK_INPUTS = 150


def samples(folder):
    cases = {"classes": (large_mixed(80), {"class_weight": "balanced"})}
    cases["rates"] = large_summed("exposure", 80)
    for name, (table, options) in cases.items():
        partree.train(table, "class", trees=2, **options).save(folder / name)
    return [Sample(name, mutate, partial(use, name, table)) for name, (table, _) in cases.items()]


def mutate(content, chance):
    way, document = chance.random(), msgspec.msgpack.decode(content[len(MARK) + 32 :])
    if way < 0.1:
        return mutate_bytes(content, chance)
    if way < 0.7:
        tree = chance.choice(document["trees"])
        key = chance.choice([key for key, value in tree.items() if value and type(value) is bytes])
        tree[key] = mutate_bytes(tree[key], chance)
    else:
        document = mutate_document(document, chance)
    try:
        body = msgspec.msgpack.encode(document)
    except OverflowError:
        body = b"\x91" * 100_000
    return MARK + hashlib.sha256(body).digest() + body


def use(name, table):
    forest = partree.load(name)
    with np.errstate(all="ignore"):
        assert len(forest.predict(table)) == 80
        assert str(forest)
    forest.save("again")
    assert partree.load(Path("again")).hash == forest.hash
