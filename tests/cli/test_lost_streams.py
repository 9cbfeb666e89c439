"""A command's files do not depend on anyone reading what it prints."""

import os
import pty
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

import partree as package
from tests.commands import DEADLINE, PARTREE

thorough = pytest.mark.thorough


def unheard(loss, *arguments):
    """The exit status, when both streams are lost from the start."""
    command = [*PARTREE, *map(str, arguments)]
    if loss == "closed":
        command = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh", *command]
    with ExitStack() as stack:
        far_end, ours = pty.openpty() if loss == "hung up" else os.pipe()
        stack.callback(os.close, ours)
        os.close(far_end)
        ended = subprocess.run(command, stdout=ours, stderr=ours, timeout=DEADLINE, check=False)
    return ended.returncode


@pytest.mark.parametrize(
    ("loss", "ranks"),
    [
        ("no reader", 1),
        pytest.param("no reader", 2, marks=thorough),
        pytest.param("closed", 2, marks=thorough),
        pytest.param("hung up", 1, marks=thorough),
    ],
)
def test_train_writes_its_model(data, loss, ranks):
    assert unheard(loss, "train", data, "--target", "class", "-n", ranks) == 0
    assert package.load("model.json").hash == package.train(data, "class").hash


@thorough
@pytest.mark.parametrize(
    ("loss", "command"),
    [
        ("no reader", "prune model.json --prune mdl -o out.json"),
        ("no reader", "sites DATA --target class --max-depth 1 -o out.json"),
        ("closed", "export model.json -o out.txt"),
        ("closed", "predict model.json DATA -o out.csv"),
    ],
)
def test_other_commands_write_their_files(data, loss, command):
    package.train(data, "class", prune="none").save("model.json")
    assert unheard(loss, *[data if word == "DATA" else word for word in command.split()]) == 0
    assert Path(command.split()[-1]).stat().st_size > 0


@thorough
@pytest.mark.parametrize("loss", ["no reader", "closed"])
def test_a_result_that_cannot_be_printed_is_a_failure(data, loss):
    package.train(data, "class", max_depth=1, prune="none").save("model.json")
    assert unheard(loss, "show", "model.json") == 1


@thorough
def test_bad_input_keeps_its_status():
    assert unheard("no reader", "show", "absent.json") == 2


@thorough
def test_update_replaces_its_model(data):
    package.train(data, "class", algorithm="boat", keep_state=True).save("model.json")
    Path("more.csv").write_text("".join(data.read_text().splitlines(keepends=True)[:500]))
    assert unheard("no reader", "update", "model.json", "more.csv") == 0
    assert package.load("model.json").hash == package.train([data, "more.csv"], "class").hash
