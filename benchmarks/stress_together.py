"""Regression, weights and forests together, on long and wide tables and on many categories."""

import json
import subprocess
import time
from pathlib import Path

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.footprint import PARTREE
from benchmarks.killing import kill_rank

TABLES = {  # rows, numeric columns, categories, and a budget that sends the table to disk
    "long": (3_000_000, 4, 12, "60M"),
    "wide": (4000, 3000, 12, "30M"),
    "categories": (300_000, 3, 40_000, "8M"),
}
MODELS = (
    "--target amount --ignore class --task regression --weight weight --max-depth 10",
    "--target amount --ignore class --task regression --weight weight --trees 3 --max-depth 10",
    "--target class --ignore amount --weight weight --trees 3 --min-samples-leaf 50",
)


def _write_table(rows, columns, categories):
    chance = np.random.default_rng(0)
    numbers = chance.normal(size=(columns, rows)).astype(np.float32)
    codes, effects = chance.integers(categories, size=rows), chance.normal(size=categories)
    amount = 1e6 + numbers[0] * numbers[-1] + effects[codes] + chance.normal(size=rows)
    table = {f"x{i}": pa.array(own, mask=own > 2) for i, own in enumerate(numbers)}
    table["code"] = pa.DictionaryArray.from_arrays(codes, [f"c{i}" for i in range(categories)])
    table |= {"weight": chance.lognormal(size=rows), "amount": amount, "class": amount > 1e6}
    pq.write_table(pa.table(table), "rows.parquet")


def _command(flags):
    return [*PARTREE, *f"train rows.parquet --report run.json -q {flags}".split()]


def _train(model, way):
    subprocess.run(_command(f"{model} {way}"), check=True, stdout=subprocess.DEVNULL)
    report = json.loads(Path("run.json").read_text())
    peak = max(rank["peak_memory_bytes"] for rank in report["per_rank"])
    print(f"{report['seconds']['fit']:6.1f} s {peak / 1e6:6.0f} MB  {way}", flush=True)
    return report


def _kill_a_rank_once_it_has_saved(flags, folder):
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(_command(flags), **silent) as job:
        while job.poll() is None and not [*folder.glob("tree-0"), *folder.glob("*.json")]:
            time.sleep(0.01)
        kill_rank(job, 1)


def together():
    for name, (*shape, memory) in TABLES.items():
        _write_table(*shape)
        for number, model in enumerate(MODELS):
            print(f"{name}: {model}", flush=True)
            saving = f"--memory {memory} --checkpoint {name}{number}"
            reports = [_train(model, "--threads 2"), _train(model, "-n 3")]
            _kill_a_rank_once_it_has_saved(f"{model} {saving} -n 2", Path(f"{name}{number}"))
            reports.append(resumed := _train(model, f"{saving} --threads 2"))
            if len({each["tree"]["hash"] for each in reports}) > 1:
                raise SystemExit("the models differ")
            has_resumed = resumed["resumed_nodes"] or resumed["choices"].get("resumed_trees")
            if not (resumed["io"]["on_disk"] and has_resumed):
                raise SystemExit("the last run was not on disk, or did not resume")
