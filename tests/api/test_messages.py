"""A message names flags on the command line, and Python's options in Python."""

import pytest

import partree
from partree.api.messages import respelt
from partree.errors import warn
from tests.fuzz.harness import command

TABLE = {"x": [1, 2, 3, 4], "y": ["a", "a", "b", "b"]}


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("--max-features goes with --trees", "`max_features` goes with `trees`"),
        ("Pass --task regression, or cut it", "Pass task='regression', or cut it"),
        ("--prune, or --prune mdl or mdl-full.", "`prune`, or prune='mdl' or 'mdl-full'."),
        ("--algorithm auto, boat, or sliq-d", "algorithm='auto', 'boat', or sliq-d"),
        ("use --algorithm boat --keep-state", "use algorithm='boat', keep_state=True"),
        ("as in --cp 0.01. Or --max-leaves N", "as in cp=0.01. Or max_leaves=N"),
        ("needs --memory 2.5G, --encoding utf-16", "needs memory='2.5G', encoding='utf-16'"),
        ("--folds is 3", "`folds` is 3"),
        ("pass the column's name to --ignore", "pass the column's name to `ignore`"),
        ("Or pass --ignore '--rules'", "Or pass ignore='--rules'"),
        ("pass --positive --rules", "pass positive='--rules'"),
        ("pass --positive 'it'\"'\"'s'", 'pass positive="it\'s"'),
        ("which --positive implies", "which `positive` implies"),
        ("partree train --rules, or --rules", "partree train --rules, or rules=True"),
    ],
)  # fmt: skip
def test_flags_and_their_values_are_respelt(message, in_python):
    assert respelt(message, {}) == in_python


@pytest.mark.parametrize(
    "message",
    [
        "column '--trees' has \"it's --rules\", ['--na'] and 'a \\' --seed'",
        "cannot read data/--ignore or --rules.csv or --seed/a.csv",
        "run partree export --format sql --depth 2 -o tree.json",
        "Give the launcher --bind-to none, or see `srun --time 5`",
    ],
)
def test_other_text_stays(message):
    assert respelt(message, {}) == message


def test_each_caller_gets_its_own_names(tmp_path):
    with pytest.raises(partree.InputError, match=r"^`max_features` goes with `trees`$"):
        partree.train(TABLE, "y", max_features=1)
    with pytest.raises(partree.InputError, match=r"takes no `max_leaf_nodes`$"):
        partree.TreeClassifier(algorithm="id3", max_leaf_nodes=2).fit([[1], [2]], [0, 1])
    model = partree.train(TABLE, "y", prune="none")
    with pytest.raises(partree.InputError, match=r"as in prune='likelihood' or cp=0\.01$"):
        model.prune()
    model.save(tmp_path / "model.json")
    with pytest.raises(partree.InputError, match=r"as in --prune likelihood or --cp 0\.01$"):
        command("prune", tmp_path / "model.json", "-o", tmp_path / "pruned.json")
    with pytest.warns(partree.PartreeWarning, match="^--rules$"):
        warn("--rules")  # nothing is left in force after a call


def test_a_warning_is_respelt_but_for_its_columns_name():
    table = {"--rules": [f"id{row}" for row in range(400)], "y": ["a", "b"] * 200}
    with pytest.warns(partree.PartreeWarning, match=r"column '--rules' .* with `ignore`$"):
        partree.train(table, "y", max_depth=0)
