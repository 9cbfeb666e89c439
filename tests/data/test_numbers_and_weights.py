"""Reading a numeric target, weights and exposure: every form, refusal and warning."""

import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import partree
from partree import InputError, PartreeWarning
from tests.fuzz.harness import command

_NUMBERS = np.arange(40)
ROWS = pd.DataFrame(
    {"x": _NUMBERS, "people": _NUMBERS % 3 + 0.5, "z": _NUMBERS % 4, "price": _NUMBERS % 4 + 0.25}
)
ROWS["price"] += _NUMBERS // 10
WEIGHTED = {"task": "regression", "weight": "people"}

pytestmark = pytest.mark.filterwarnings("error::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(data=ROWS, target="price", **options):
    return partree.train(data, target, **WEIGHTED | options)


def saved(text):
    Path("rows.csv").write_text(text)
    return "rows.csv"


def in_sqlite(frame):
    with closing(sqlite3.connect("rows.db")) as connection:
        frame.to_sql("t", connection, index=False)
    return "sqlite:///rows.db#t"


def with_cell(column, value):
    frame = ROWS.astype(float)
    frame.loc[17, column] = value
    return frame


FORMS = {
    "decimal commas": lambda: saved(ROWS.to_csv(index=False, sep=";", decimal=",")),
    "a title": lambda: saved("Prices\n\n" + ROWS.to_csv(index=False)),
    "sqlite": lambda: in_sqlite(ROWS),
    "polars": lambda: pl.from_pandas(ROWS),
    "nullable": ROWS.convert_dtypes,
    "float32": lambda: ROWS.astype(np.float32),
    "decimals": lambda: ROWS.astype(float).map(Decimal),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_tree_and_measures(form):
    data, model = FORMS[form](), train()
    assert model.nodes > 3
    assert train(data, "Price", weight="PEOPLE").hash == model.hash
    assert model.evaluate(data) == model.evaluate(ROWS)


def test_a_row_with_no_target_is_left_out_whatever_its_weight():
    data = saved(ROWS.to_csv(index=False) + "1,1,1,NA\n2,,2,\n3,-1,3,-999\n")
    with pytest.warns(PartreeWarning, match="left out 3 rows with no 'price'"):
        assert train(data, na="-999").hash == train().hash


def test_a_row_of_no_weight_or_exposure_is_absent_with_its_category_and_class():
    rows = ROWS.assign(z=list("pqrs") * 10, price=_NUMBERS // 10)
    more = pd.concat([pd.DataFrame([{"x": 5.5, "people": 0, "z": "new", "price": 9}]), rows])
    classes = train(more, task="classification")
    assert classes.hash == train(rows, task="classification").hash
    assert classes.classes.tolist() == [0, 1, 2, 3]
    exposed = {"weight": None, "exposure": "people"}
    assert train(more.replace({"price": {9: 0}}), **exposed).hash == train(rows, **exposed).hash


@pytest.mark.parametrize("role", ["weight", "exposure"])
@pytest.mark.parametrize(
    ("value", "said"), [(-1, "-1"), (np.inf, "inf"), (np.nan, "a missing value"), (1e51, "1e.51")]
)
def test_an_impossible_weight_or_exposure_is_refused_by_name(role, value, said):
    options, data = {"weight": None, role: "people"}, with_cell("people", value)
    for use in (lambda: train(data, **options), lambda: train(**options).evaluate(data)):
        with pytest.raises(InputError, match=f"the {role} column 'people' has {said}"):
            use()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (with_cell("price", -np.inf), {}, "target 'price' has -inf"),
        (with_cell("price", 2e50), {}, "target 'price' has 2e.50"),
        (with_cell("price", -1), {"criterion": "poisson"}, "target 'price' has -1.*count"),
        (ROWS.assign(price=ROWS["price"] * 1e-60), {}, "target 'price' is within"),
        (ROWS.assign(price="dear"), {}, "target 'price' must be a number"),
        (ROWS.assign(price=True), {}, "target 'price' must be a number"),
        (ROWS.assign(price=np.nan), {}, "no rows with a number in 'price'"),
        (ROWS.assign(people="few"), {}, "weight 'people' must be a number"),
        (ROWS.assign(people=0), {}, "weight of zero, in 'people'"),
        (ROWS.assign(people=0), {"task": "classification"}, "weight of zero, in 'people'"),
        (ROWS, {"exposure": "z"}, "events in 'price' and no exposure in 'z'"),
        (ROWS, {"weight": "peeple"}, "no column 'peeple'. Did you mean 'people'"),
        (ROWS, {"weight": "price"}, "'price' cannot be both the target and the weight"),
        (ROWS, {"ignore": "people"}, "'people' is the weight, so it cannot be ignored"),
        (ROWS, {"categorical": "price"}, "'price' is the target, which is a number"),
        (ROWS, {"algorithm": "sprint"}, "sprint grows no regression trees.*'auto' or 'cart'"),
        (ROWS, {"algorithm": "c45", "task": None}, "c45 takes no .*weight.*'auto' or 'cart'"),
        (ROWS, {"algorithm": "cart", "criterion": "poisson"}, "no criterion 'poisson'.*auto"),
        (ROWS, {"criterion": "gini"}, "is for classification"),
        (ROWS, {"exposure": "x", "criterion": "squared-error"}, "goes with .*poisson"),
        (ROWS, {"prune": "mdl"}, "regression has no prune 'mdl'"),
        (ROWS, {"class_weight": "balanced"}, "needs classes"),
        (ROWS, {"task": None, "rules": True}, "counts whole rows"),
        (ROWS, {"task": None, "prune": "public"}, "counts whole rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(data, options, message):
    with pytest.raises(InputError, match=message):
        train(data, **options)


def test_a_word_in_a_file_of_targets_is_named():
    with pytest.raises(InputError, match=r"target 'price'.*rows.csv has 'dear'"):
        train(saved(ROWS.to_csv(index=False) + "1,1,1,dear\n"))


def test_a_regression_has_no_shares():
    with pytest.raises(InputError, match="no class shares"):
        train().predict_proba(ROWS)


@pytest.mark.parametrize(
    ("column", "quiet", "coarse", "message"),
    [("price", 1e12, 1e19, "'price' reaches 1e.19"), ("people", 1e5 / 3, 1e9 / 3, "'people' run")],
)
def test_coarse_rounding_is_warned_of(column, quiet, coarse, message):
    train(with_cell(column, quiet))
    with pytest.warns(PartreeWarning, match=message):
        train(with_cell(column, coarse))


def test_a_row_of_totals_is_warned_of():
    data = saved(ROWS.to_csv(index=False) + ",".join(map(str, ROWS.sum())))
    with pytest.warns(PartreeWarning, match="last row's 'price' is 130, which is the sum"):
        train(data)
    train(ROWS.assign(price=[1, 1] + [0] * 37 + [2]))


def without_header(columns):
    return saved(ROWS[columns].to_csv(index=False, header=False))


def test_with_no_header_the_weight_is_a_position():
    data = without_header(list(ROWS))
    model = train(data, "-1", weight="-3", no_header=True)
    assert model.hash == train(data, "4", weight="2", no_header=True).hash
    assert model.evaluate(data) == train().evaluate(ROWS)
    with pytest.raises(InputError, match="`weight` is a position from 1 to 4"):
        train(data, "4", no_header=True)


def test_new_rows_with_no_header_may_lack_the_weight_if_that_leaves_no_doubt():
    expected = train().predict(ROWS).tolist()
    inside = train(without_header(list(ROWS)), "4", weight="2", no_header=True)
    assert inside.predict(without_header(["x", "z"])).tolist() == expected
    with pytest.raises(InputError, match="unclear which of the target and the weight it lacks"):
        inside.predict(without_header(["x", "z", "price"]))
    last = train(without_header(["x", "z", "price", "people"]), "3", weight="4", no_header=True)
    assert last.predict(without_header(["x", "z", "price"])).tolist() == expected
    with pytest.raises(InputError, match="unclear which"):
        last.evaluate(without_header(["x", "z", "people"]))


def test_inspect_reads_them_as_train_would(capsys):
    flags = ["--target", "price", "--task", "regression", "--weight", "People"]
    assert command("inspect", saved(ROWS.to_csv(index=False) + "1,1,1,NA\n"), *flags) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"people weight 0 0.5 to 2.5", "price target 1 0.25 to 6.25"} <= set(lines)
    with pytest.raises(InputError, match="exit 2"):
        command("inspect", saved(ROWS.to_csv(index=False) + "1,1,1,dear\n"), *flags)
    assert "must be a number in a regression" in capsys.readouterr().out


def test_a_config_serves_train_and_its_other_keys_are_refused_by_sites():
    lines = [f'data = "{saved(ROWS.to_csv(index=False))}"', 'target = "price"']
    lines += [f'{key} = "{value}"' for key, value in WEIGHTED.items()]
    Path("run.toml").write_text("\n".join(lines))
    assert command("train", "--config", "run.toml") == 0
    assert partree.load("model.json").hash == train().hash
    Path("run.toml").write_text("\n".join([*lines, "threads = 2"]))
    with pytest.raises(InputError, match="'threads', which train takes and sites does not"):
        command("sites", "--config", "run.toml")
