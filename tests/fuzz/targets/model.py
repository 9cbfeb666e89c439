"""Model files of every family, and pickles.

A damaged file that loads must be the model that was saved. The hash would stop nearly all of them
before the other checks, so it is waived for other files: what then loads must be safe to use.
"""

import json
import pickle
import shutil
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import get_args
from unittest import mock

import numpy as np

import partree
from partree.options import Format
from tests.fuzz.harness import Sample, command
from tests.fuzz.mutations import mutate_json

QUICK_INPUTS = 42
RELEASED = Path(__file__).parents[2] / "released" / "v1"


def samples(folder):
    shutil.copy(RELEASED / "new.csv", folder)
    found = []
    for stored in sorted((RELEASED / "models").glob("*.json")):
        model, name = partree.load(stored), stored.name
        model.save(name)  # with a checksum
        unchecked = json.loads(Path(name).read_text())
        del unchecked["checksum"]
        unchecked["schema"]["grains"] = {"x": 2, "near_x": "float32"}
        Path(f"unchecked-{name}").write_text(json.dumps(unchecked))
        load = partial(unpickle if stored.stem == "mdl" else partree.load, name)
        found.append(Sample(name, mutate_json, partial(require_same, load, behaviour(model))))
        found.append(Sample(f"unchecked-{name}", mutate_json, partial(use, f"unchecked-{name}")))
    return found


def unpickle(name):
    """A pickle that holds this file. Damage to its own opcodes is for Python to judge."""
    state = partree.load(RELEASED / "models" / name).__getstate__()
    state["file"] = Path(name).read_bytes()
    with mock.patch.object(partree.Model, "__getstate__", return_value=state):
        pickled = pickle.dumps(object.__new__(partree.Model))
    return pickle.loads(pickled)


def behaviour(model):
    labels, shares = model.predict("new.csv").tolist(), model.predict_proba("new.csv").tolist()
    return model.hash, model.options, model.columns, labels, shares, str(model)


def require_same(load, expected):
    model = load()
    try:
        assert behaviour(model) == expected
    except partree.InputError as error:
        raise AssertionError("it loaded, but cannot predict") from error


class _AnyHash(str):
    def __ne__(self, other):
        return False


def use(name):
    with mock.patch("partree.tree.model_file.tree_hash", return_value=_AnyHash()):
        model = partree.load(name)
        with suppress(partree.InputError):
            assert command("show", name, "--importances") == 0
    for format in get_args(Format):
        with suppress(partree.InputError):  # not every format suits every model
            assert model.export(format)
    for prune in ("mdl", "pessimistic"):
        with suppress(partree.InputError):
            assert model.prune(prune).nodes <= len(model._tree)
    with suppress(partree.InputError):  # if a column has another name or kind
        shares = model.predict_proba("new.csv")
        if model._tree.unseen != "spread":  # where only the hash ties a node's rows to its parent's
            assert shares.min() >= 0
            np.testing.assert_allclose(shares.sum(axis=1), 1)
        assert set(model.predict("new.csv").tolist()) <= set(model.classes.tolist())
        assert 0 <= model.apply("new.csv").min() <= model.apply("new.csv").max() < len(model._tree)
        assert all(model.explain("new.csv"))
    model.save("again.json")
    assert partree.load("again.json").hash == model.hash
