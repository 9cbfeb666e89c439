"""Model files of every family, and pickles.

A damaged file that loads must be the model that was saved. The hash and the checksum would stop
nearly all before the other checks, so they are waived for other files: what then loads must be safe
to use.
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

QUICK_INPUTS = 57
RELEASED = Path(__file__).parents[2] / "released"
_PICKLED = ("v1-mdl.json", "v2-regression.json")


def samples(folder):
    found = []
    for stored in sorted(RELEASED.glob("v*/models/*.json")):
        version = stored.parents[1].name
        model, name, rows = partree.load(stored), f"{version}-{stored.name}", f"{version}.csv"
        shutil.copy(RELEASED / version / "new.csv", folder / rows)
        model.save(name)  # with a checksum
        unchecked = json.loads(Path(name).read_text())
        del unchecked["checksum"]
        unchecked["schema"]["grains"] = {"x": 2, "near_x": "float32"}
        Path(f"unchecked-{name}").write_text(json.dumps(unchecked))
        load = partial(unpickle, stored, name) if name in _PICKLED else partial(partree.load, name)
        same = partial(require_same, load, rows, behaviour(model, rows))
        found.append(Sample(name, mutate_json, same))
        found.append(
            Sample(f"unchecked-{name}", mutate_json, partial(use, f"unchecked-{name}", rows))
        )
    return found


def unpickle(stored, name):
    """A pickle that holds this file. Damage to its own opcodes is for Python to judge."""
    state = partree.load(stored).__getstate__()
    state["file"] = Path(name).read_bytes()
    with mock.patch.object(partree.Model, "__getstate__", return_value=state):
        pickled = pickle.dumps(object.__new__(partree.Model))
    return pickle.loads(pickled)


def behaviour(model, rows):
    shares = model.predict_proba(rows).tolist() if len(model.classes) else None
    return (
        model.hash,
        model.options,
        model.columns,
        model.predict(rows).tolist(),
        shares,
        str(model),
    )


def require_same(load, rows, expected):
    model = load()
    try:
        assert behaviour(model, rows) == expected
    except partree.InputError as error:
        raise AssertionError("it loaded, but cannot predict") from error


class _AnyHash(str):
    def __ne__(self, other):
        return False


def use(name, rows):
    with mock.patch.multiple(
        "partree.tree.model_file",
        tree_hash=lambda *_: _AnyHash(),
        model_checksum=lambda *_: _AnyHash(),  # which version 2 must have
    ):
        model = partree.load(name)
        with suppress(partree.InputError):
            assert command("show", name, "--importances") == 0
    for format in get_args(Format):
        with suppress(partree.InputError):  # not every format suits every model
            assert model.export(format)
    for prune in ("mdl", "pessimistic", "likelihood"):
        with suppress(partree.InputError):
            assert model.prune(prune).nodes <= len(model._tree)
    with suppress(partree.InputError):
        assert model.prune(cp=0.05).nodes <= len(model._tree)
    with suppress(partree.InputError):  # if a column has another name or kind
        if len(model.classes):
            shares = model.predict_proba(rows)
            # In a c45 tree, only the hash ties a node's rows to its parent's.
            if model._tree.unseen != "spread":
                assert shares.min() >= 0
                np.testing.assert_allclose(shares.sum(axis=1), 1)
            assert set(model.predict(rows).tolist()) <= set(model.classes.tolist())
        else:
            assert np.isfinite(model.predict(rows)).all()
        assert 0 <= model.apply(rows).min() <= model.apply(rows).max() < len(model._tree)
        assert all(model.explain(rows))
        assert model.evaluate(rows)["rows"]
    model.save("again.json")
    assert partree.load("again.json").hash == model.hash
