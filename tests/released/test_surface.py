"""surface.txt has every public name. Lines may be added to it, and none may be changed."""

import inspect
import re
from pathlib import Path

import pytest
import typer.main

import partree
from partree.cli import app, flags
from partree.options import Options
from tests.tables import large_mixed

LISTED = set(Path(__file__).with_name("surface.txt").read_text().splitlines())
ESTIMATORS = ("TreeClassifier", "TreeRegressor", "ForestClassifier", "ForestRegressor")


def command_line():
    for name, command in typer.main.get_command(app).commands.items():
        for parameter in command.params:
            is_flag = parameter.param_type_name == "option"
            yield from (f"{name} {each}" for each in (parameter.opts if is_flag else ["ARGUMENT"]))
            parameter.metavar = None  # so that its help shows any choices that it accepts
            listed = re.search(r"<(.*\|.*)>", parameter.get_help_record(typer.Context(command))[0])
            for choice in listed[1].split("|") if listed else ():
                yield f"{name} {max(parameter.opts, key=len)} {choice}"


def python():
    for name in dir(partree):
        thing = getattr(partree, name)
        lineage = reversed(thing.__mro__) if inspect.isclass(thing) else ()
        own = [each for each in lineage if each.__module__.startswith("partree")]
        members = {key: member for each in own for key, member in vars(each).items()}
        # scikit-learn adds methods such as set_score_request itself.
        public = {f"{name}.{k}": v for k, v in members.items() if not re.match("_|set_", k)}
        for path, member in {name: thing, **public}.items():
            yield path
            if inspect.isfunction(member) or path in ESTIMATORS:
                for place, each in enumerate(inspect.signature(member).parameters.values()):
                    is_placed = each.kind is each.POSITIONAL_OR_KEYWORD
                    if each.name != "self":
                        yield f"{path}({each.name})" + f" at {place}" * is_placed
    yield from (f"train({name})" for name in Options.__struct_fields__ if name != "target")


def keys_of(value, path):
    """Without those that name a phase, an operation or one algorithm's choices."""
    if isinstance(value, list) and value:
        yield from keys_of(value[0], path)
    elif isinstance(value, dict) and not path.endswith(("by_phase", "by_operation", "choices")):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from keys_of(inner, f"{path}.{key}")


def surface():
    table = large_mixed(300)
    model = partree.train(table, "class", folds=2)
    as_json = [*keys_of(model.report, "report"), *keys_of(model.evaluate(table), "evaluate")]
    for target, options in [("class", {"weight": "ages"}), ("few", {"criterion": "poisson"})]:
        model = partree.train(table, target, max_depth=1, prune="none", **options)
        as_json += [*keys_of(model.report, "report"), *keys_of(model.evaluate(table), "evaluate")]
    forest = partree.train(table, "class", trees=2, max_depth=1)
    as_json += [*keys_of(forest.report, "report"), *keys_of(model.splits(table), "splits")]
    as_json += keys_of(partree.cv(table, "class", folds=2, max_depth=1), "cv")
    return {*command_line(), *python(), *as_json}


@pytest.fixture(scope="module")
def current():
    return surface()


def test_nothing_that_was_released_is_gone(current):
    assert not LISTED - current


def test_all_that_is_public_is_listed(current):
    assert not current - LISTED


def test_an_option_has_one_name_in_flags_and_in_python():
    options = set(Options.__struct_fields__)
    arguments_of_train = {"query", "ranks", "timeout", "trace"}
    assert set(flags.ALL) - options == arguments_of_train | {"output", "report", "config", "quiet"}
    assert options <= set(flags.ALL)
    for name in ESTIMATORS:
        own = set(getattr(partree, name)().get_params()) - options
        assert own - {"n_estimators"} == {"ranks", "n_jobs", "max_leaf_nodes", "random_state"}
