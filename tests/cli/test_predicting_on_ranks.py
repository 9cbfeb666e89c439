"""The launching of `predict -n` and `evaluate -n`. tests/on_ranks has the many cases."""

import json
import sys
from pathlib import Path

import pyarrow.csv
import pytest

import partree as package
from partree.outputs import draft_folder, hidden_beside
from tests.commands import partree, run


@pytest.fixture
def model(data):
    trained = package.train(data, "class", max_depth=4)
    trained.save("model.json")
    return trained


def test_predict_launches_ranks_or_joins_them(data, model):
    expected = model.predict(data).tolist()
    for ranks, mpiexec in [(3, None), (2, 2), (1, None)]:
        flags = ["-n", ranks, "-o", "out", "--threads", -1]
        partree("predict", "model.json", data, *flags, mpiexec=mpiexec)
        parts = [part.read_text().split() for part in sorted(Path("out").iterdir())]
        assert len(parts) == ranks
        assert [label for part in parts for label in part[1:]] == expected


def test_evaluate(data, model):
    expected = model.evaluate(data)
    assert json.loads(partree("evaluate", "model.json", data, "-n2", "--json").stdout) == expected
    table = pyarrow.csv.read_csv(data)
    table = table.append_column("unused", [[[1]] * len(table)])
    assert model.evaluate(table, ranks=2, na=["?"]) == expected


@pytest.mark.usefixtures("model")
@pytest.mark.parametrize(
    ("flags", "mpiexec", "message"),
    [
        (["-n", 2], None, "-n needs -o"),
        (["-n", 2], 2, "-n needs -o"),
        (["-n", 3, "-o", "out"], 2, "a launcher that started 2"),
        (["-n", 2, "-o", "out"], None, "has 'oops' in it"),
    ],
)
def test_a_refusal_is_said_once_and_leaves_nothing(data, flags, mpiexec, message):
    Path("bad.csv").write_text(data.read_text() + "oops,1,1,1,1,w01,c01\n")
    ended = partree("predict", "model.json", "bad.csv", *flags, mpiexec=mpiexec, status=2)
    assert ended.stderr.count(message) == 1
    assert sorted(path.name for path in Path().iterdir()) == ["bad.csv", "model.json"]


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_the_launching_process_loads_no_large_library(command):
    arguments = ["-X", "importtime", "-m", "partree", command, "m.json", "d.csv", "-n", 2]
    arguments += ["-o", "out"] * (command == "predict")
    imports = run([sys.executable, *arguments], env={"PARTREE_LAUNCHER": "true"}).stderr
    assert not [name for name in ("pyarrow", "numba", "numpy") if name in imports]


def test_the_draft_folder_of_a_killed_job_is_removed_and_one_in_use_is_not():
    abandoned = hidden_beside(Path("out"), "0.parts")
    abandoned.mkdir()
    abandoned.with_suffix(".draft").touch()
    with draft_folder(Path("out")) as first, draft_folder(Path("out")):
        assert first.exists()
    assert not list(Path().iterdir())
