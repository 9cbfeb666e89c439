"""Checkpoints, as `train` resumes them: with checksums, and with none as the first release had."""

import json
from functools import partial

import partree
from tests.budgets import every_checkpoint, on_disk_with_room_for
from tests.fuzz.harness import Sample
from tests.fuzz.mutations import mutate_json
from tests.tables import large_mixed

QUICK_INPUTS = 49

_TABLE = large_mixed(300)
_RUNS = {
    "checked": {"algorithm": "sprint", "prune": "none"},
    "auto": {"algorithm": "auto", "prune": "none"},
    "rainforest": {"algorithm": "rainforest", "prune": "none", "min_samples_leaf": 3},
    "public": {"algorithm": "sprint", "prune": "public"},
}
# Their models are of version 2, and so always have a checksum.
_RUNS_WITH_SUMS = {
    "regression": (_TABLE["wide"], {"task": "regression", "weight": "ages"}),
    "poisson": (_TABLE["few"], {"criterion": "poisson"}),
    "weighted": (_TABLE["class"], {"weight": "ages", "prune": "none"}),
}


def samples(folder):
    found = []
    for name, options in _RUNS.items():
        model, saved = every_checkpoint(_TABLE, folder / name, **options | {"algorithm": "sprint"})
        content = saved[2] if name == "checked" else _without_checksums(saved[2])
        (folder / name / "checkpoint.json").write_bytes(content)
        resume = partial(_resume, _TABLE, name, options, model.hash)
        found.append(Sample(f"{name}/checkpoint.json", mutate_json, resume))
    for name, (targets, options) in _RUNS_WITH_SUMS.items():
        table = {k: v for k, v in _TABLE.items() if v is not targets} | {"class": targets}
        with on_disk_with_room_for(20):
            model, saved = every_checkpoint(table, folder / name, **options)
        document = json.loads(saved[1])
        del document["checksum"]
        (folder / name / "checkpoint.json").write_text(json.dumps(document))
        resume = partial(_resume, table, name, options, model.hash)
        found.append(Sample(f"{name}/checkpoint.json", mutate_json, resume))
    return found


def _without_checksums(content):
    document = json.loads(content)
    del document["checksum"], document["model"]["checksum"]
    return json.dumps(document).encode()


def _resume(table, name, options, expected):
    model = partree.train(table, "class", checkpoint=name, **options)
    assert model.report["resumed_nodes"] > 1
    assert model.hash == expected
