"""The configs of train, sites, sweeps and sampling experiments, through the command line."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from unittest import mock

import partree
from partree.configs import read_toml
from tests.fuzz.harness import Sample, command
from tests.fuzz.mutations import mutate_toml

QUICK_INPUTS = 20
RELEASED = Path(__file__).parents[2] / "released" / "v1"

_READING = """
target = "class"
categorical = ["town"]
ignore = ["day"]
na = ["?"]
delimiter = ","
encoding = "utf-8"
skip_rows = 0
"""
CONFIGS = {
    "train.toml": f"""{_READING}
data = ["rows.csv"]
validation = ["more.csv"]
prune = "reduced-error"
max-depth = 3
min_samples_leaf = 2
class_weight = {{ c00 = 2 }}
attribute_costs = [["town", 2.0]]
memory = "1G"
scratch = "."
checkpoint = "checkpoint"
output = "model.json"
report = "run.json"
ranks = 1
quiet = true
""",
    "sites.toml": f"""{_READING}
data = ["rows.csv", "more.csv"]
bins = 4
timeout = 60.0
output = "model.json"
audit = "audit"
""",
    "generated.toml": """
title = "Sweep"
algorithm = ["sliq-r", "sliq-d"]
baseline = "sliq-r"
ranks = [1, 2]
rows_per_rank = [1000, 2e3]
function = 2
seed = 1
label_noise = 0.05
extra_columns = [0, 3]
class_weight = { A = 2 }
repeats = 1
latency = 1e-6
bandwidth = 1e9
launcher = "mpiexec"
""",
    "files.toml": f"""{_READING}
data = "rows.csv"
validation = ["more.csv"]
prune = "reduced-error"
rows = 50
memory = ["1G", "2G"]
scratch = "."
""",
    "sampling.toml": """
data = "rows.csv"
test = ["more.csv"]
target = "class"
ignore = ["day"]
guide = "auto"
stratum_size = 50
size = 100
algorithm = ["auto"]
draws = 2
""",
}


class LaunchedError(Exception):
    pass


def samples(folder):
    for name in ("rows.csv", "more.csv"):
        (folder / name).write_bytes((RELEASED / name).read_bytes())
    for name, text in CONFIGS.items():
        (folder / name).write_text(text)
    uses = {"train.toml": train, "sites.toml": sites, "sampling.toml": sample}
    return [Sample(name, mutate, partial(use, uses.get(name, sweep), name)) for name in CONFIGS]


def mutate(content, chance):
    """With no slash, no path leaves the folder, and none is a database's address."""
    return mutate_toml(content, chance).replace(b"/", b"_")


def use(run, name):
    """A config that gets as far as starting processes has loaded, and none is started."""
    with mock.patch("subprocess.Popen", side_effect=LaunchedError), suppress(LaunchedError):
        run(name)


def train(name):
    assert command("train", "--config", name) == 0
    given = read_toml(Path(name))
    options = partree.load(given.get("output", "model.json")).options
    assert options["max_depth"] == given.get("max_depth")
    assert options["min_samples_leaf"] == given.get("min_samples_leaf", 1)


def sites(name):
    command("sites", "--config", name)
    raise AssertionError("no sites were started")


def sweep(name):
    assert command("experiment", name, "-o", "out", "--dry-run") == 0


def sample(name):
    sweep(name)
    if read_toml(Path(name)).get("draws") == 2:  # a thousand would be sound, but slow
        assert command("experiment", name, "-o", "out") == 0
        assert "nan" not in Path("out/summary.csv").read_text()
