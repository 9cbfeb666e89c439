"""python -m benchmarks.stress [PART ...]: extreme shapes, through the real command line.

It fails if a run fails, if two runs that must grow one tree do not, or if a damaged file is
neither loaded right nor refused. FUZZ_SEED in the environment chooses other damage.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import get_args
from unittest import mock

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.footprint import PARTREE
from benchmarks.one_host import confine_mpi
from benchmarks.stress_together import together
from benchmarks.timing import timed
from partree.options import AlgorithmName, Format
from partree.strategies import algorithm_named
from tests.fuzz import harness


def start(line):
    return subprocess.Popen([*PARTREE, *line.split()], stdout=subprocess.DEVNULL)


def run(line):
    seconds, status = timed(lambda: start(line).wait())
    print(f"{seconds:4.0f} s  partree {line}", flush=True)
    if status:
        raise SystemExit("that run failed")


def require_one_tree(models):
    if len({json.loads(Path(each).read_text())["hash"] for each in models}) > 1:
        raise SystemExit(f"the trees differ: {', '.join(models)}")


def with_every_algorithm(data, *ways):
    """Each way is some flags. Those with a budget are for the algorithms that take one."""
    models = {}
    for name in get_args(AlgorithmName):
        family = algorithm_named(name).family
        for place, way in enumerate(ways):
            if not (family.stays_in_memory and "--memory" in way):
                model = f"{name}{place}.json"
                run(f"train {data} --target class -q --algorithm {name} -o {model} {way}")
                models.setdefault(family, []).append(model)
    for same in models.values():
        require_one_tree(same)


def use(model, data):
    run(f"predict {model} {data} --proba -o predictions.parquet")
    run(f"evaluate {model} {data}")
    for name in get_args(Format):
        run(f"export {model} --format {name}{' --depth 12' * (name in ('dot', 'svg'))}")


def ranks():
    run("generate -o rows.csv --rows 5000 --label-noise 0.05")
    with_every_algorithm("rows.csv --categorical car --max-depth 5", "", "-n 32")


def columns():
    chance, rows = np.random.default_rng(0), 2000
    numbers = chance.normal(size=(5000, rows)).round(3)
    labels = (numbers[0] + numbers[-2] + chance.normal(size=rows) > 0).astype(int)
    table = {
        f"x{i}": pa.array(np.where(own > 0, "p", "q") if i % 10 == 9 else own, mask=own > 2)
        for i, own in enumerate(numbers)
    }
    table = pa.table(table | {"class": labels})
    pyarrow.parquet.write_table(table, "rows.parquet")
    with_every_algorithm("rows.parquet --max-depth 4 --prune none", "", "-n 2 --memory 50M")
    pyarrow.csv.write_csv(table, "rows.csv")
    use("auto0.json", "rows.csv")


def classes():
    chance, rows = np.random.default_rng(0), 30_000
    digits = chance.integers(10, size=(3, rows))
    labels = np.where(
        chance.random(rows) < 0.1, chance.integers(1000, size=rows), 10 ** np.arange(3) @ digits
    )
    table = {"x": digits[0] + chance.random(rows), "y": digits[1], "z": digits[2], "class": labels}
    pyarrow.csv.write_csv(pa.table(table), "rows.csv")
    with_every_algorithm(
        "rows.csv --categorical z --prune none --min-samples-leaf 20",
        "",
        "-n 3",
        "-n 2 --memory 2M",
    )
    use("auto0.json", "rows.csv")


def nodes():
    run("generate -o rows.parquet --rows 2000000 --label-noise 0.45")
    for count in (1, 2):
        run(f"train rows.parquet --target class --prune none -q -n {count} -o {count}.json")
    require_one_tree(["1.json", "2.json"])
    print(f"{len(json.loads(Path('1.json').read_text())['tree']['column']):,} nodes")
    for flags in ("--prune mdl", "--prune pessimistic", "--cp 0.00001"):
        run(f"prune 1.json {flags} -o pruned.json")
    use("1.json", "rows.parquet")


def neighbours():
    """Two jobs at once, with one scratch folder and one empty cache."""
    run("generate -o rows.parquet --rows 600000 --label-noise 0.05")
    train = "train rows.parquet --target class --max-depth 12 -q"
    run(f"{train} -o alone.json")
    on_disk = f"{train} -n 2 --memory 16M --scratch scratch"
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(Path("cache").absolute())):
        jobs = [start(f"{on_disk} -o {name}.json") for name in "ab"]
        if [job.wait() for job in jobs] != [0, 0]:
            raise SystemExit("a job failed")
        cached = {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*.nb?")}
        run(f"{on_disk} -o c.json --report c-run.json")
    require_one_tree(["alone.json", "a.json", "b.json", "c.json"])
    if cached != {path: path.stat().st_mtime_ns for path in Path("cache").rglob("*.nb?")}:
        raise SystemExit("the two jobs left the cache incomplete")
    report = json.loads(Path("c-run.json").read_text())
    if not report["io"]["on_disk"] or any(Path("scratch").iterdir()):
        raise SystemExit("the scratch folder was not used, or is not empty")


def fuzz():
    """The loaders of stored files, for far longer than the tests do."""
    seed, folder, failures = int(os.environ.get("FUZZ_SEED", 2)), Path(tempfile.mkdtemp()), 0
    for name in harness.target_names():
        target = harness.target_named(name)
        runs = {name: (target.samples, 100 * target.QUICK_INPUTS)}
        if hasattr(target, "slow_samples"):
            runs[f"{name}, slow"] = (target.slow_samples, target.QUICK_INPUTS)
        for title, (samples, inputs) in runs.items():
            seconds, tally = timed(partial(harness.fuzz, samples, inputs, folder / title, seed))
            print(f"{seconds:4.0f} s  {title}: {tally}", flush=True)
            failures += len(tally.failures)
    if failures:
        raise SystemExit(f"the {failures} inputs that failed are kept in {folder}")
    shutil.rmtree(folder)


if __name__ == "__main__":
    confine_mpi()
    every = (neighbours, classes, nodes, columns, ranks, together, fuzz)
    parts = {part.__name__: part for part in every}
    for name in sys.argv[1:] or parts:
        print(f"\n### {name}\n", flush=True)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            parts[name]()
