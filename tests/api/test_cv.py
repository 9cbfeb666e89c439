"""`partree.cv`, and its ways of parting the rows."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import GroupKFold, TimeSeriesSplit

import partree
from partree.api.folds import cross_validation
from tests.fuzz.harness import command

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


def table(rows=600):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    labels = np.array([*"abc"])[np.digitize(x + rng.normal(size=rows), [0.5, 2.5])]
    columns = {"row": np.arange(rows), "x": x, "day": rng.permutation(rows) - 50}
    return pd.DataFrame(columns | {"firm": rng.geometric(0.08, rows), "class": labels})


@pytest.fixture
def splits(monkeypatch):
    """Runs cv, and gives each fold's training and held-out rows, as the engine got them."""
    found, folds_of = [], cross_validation.folds_of

    def recording(*arguments):
        for fold in folds_of(*arguments):
            held = list(fold.held)
            found.append([row_numbers(fold.rest.scan()), row_numbers(held)])
            yield fold._replace(held=iter(held))

    def row_numbers(parts):
        return np.concatenate([rows.columns[0] for rows in parts]).astype(int).tolist()

    def run(data, **settings):
        found.clear()
        run.result = partree.cv(data, "class", max_depth=2, **settings)
        return list(found)

    monkeypatch.setattr(cross_validation, "folds_of", recording)
    return run


def assert_each_row_is_held_out_once(found, rows):
    assert sorted(row for _, held in found for row in held) == list(range(rows))
    assert all(sorted(rest + held) == list(range(rows)) for rest, held in found)


def test_stratified_folds_differ_by_one_row_of_a_class_at_most(splits):
    rows, by_seed = table(), []
    for seed in (None, 1, 2, 1):
        by_seed.append(found := splits(rows, folds=7, stratify=True, seed=seed))
        assert_each_row_is_held_out_once(found, len(rows))
        counts = np.array([[sum(rows["class"][held] == c) for c in "abc"] for _, held in found])
        assert np.ptp(counts, axis=0).max() == 1 == np.ptp(counts.sum(axis=1))
    assert by_seed[0] != by_seed[1] == by_seed[3] != by_seed[2]


def test_groups_give_folds_as_even_as_scikit_learns(splits):
    rows = table()
    expected = [len(held) for _, held in GroupKFold(4).split(rows, groups=rows["firm"])]
    found = splits(rows, folds=4, group="firm")
    assert sorted(len(held) for _, held in found) == sorted(expected)
    assert splits(rows, folds=4, group="firm", seed=1) != splits(
        rows, folds=4, group="firm", seed=2
    )


@pytest.mark.parametrize("seed", [None, 3])
@pytest.mark.parametrize(("most_counted", "groups"), [(1000, 4), (8, 1000)])
def test_a_group_stays_in_one_fold(splits, monkeypatch, seed, most_counted, groups):
    monkeypatch.setattr("partree.api.folds.by_group._MOST_COUNTED", most_counted)
    rows = table()
    rows["firm"] = [f"firm {number % groups}" for number in rows["firm"]]
    found = splits(rows, folds=4, group="firm", seed=seed)
    assert len(found) == 4
    assert_each_row_is_held_out_once(found, len(rows))
    assert not any(set(rows["firm"][rest]) & set(rows["firm"][held]) for rest, held in found)


def test_groups_are_the_same_in_any_format_and_large_integers_stay_apart(splits, tmp_path):
    rows = table()
    rows.astype({"firm": float}).to_csv(tmp_path / "rows.csv", index=False)
    assert splits(tmp_path / "rows.csv", group="FIRM") == splits(rows, group="firm")
    assert len(splits(rows.assign(firm=2**60 + rows["row"] % 3), folds=3, group="firm")) == 3


def test_the_group_is_no_attribute_and_the_time_is_one_unless_ignored():
    rows = pd.DataFrame({"key": np.arange(400) // 2, "x": 0})
    rows["class"] = rows["key"] >= 20

    def nodes(**settings):
        found = partree.cv(rows, "class", folds=3, prune="none", **settings)
        return {fold["nodes"] for fold in found["folds"]}

    assert nodes() == nodes(time="key") == {3}
    assert nodes(group="key") == nodes(time="key", ignore="key") == {1}


@pytest.mark.parametrize("kind", ["number", "datetime", "text", "csv"])
def test_distinct_times_give_scikit_learns_windows(splits, kind, tmp_path):
    data = table(603)
    in_order = data["day"].argsort().to_numpy()
    expected = [[sorted(in_order[own]) for own in pair] for pair in TimeSeriesSplit(4).split(data)]
    if kind != "number":
        data["day"] = pd.to_datetime(data["day"], unit="D")
    if kind == "text":
        data["day"] = data["day"].astype(str)
    if kind == "csv":
        data.to_csv(data := tmp_path / "rows.csv", index=False, date_format="%d/%m/%Y")
    assert splits(data, folds=4, time="day") == expected
    assert splits(data, folds=4, time="day", ignore="day") == expected


@pytest.mark.parametrize(
    ("sizes", "held"),
    [
        ([51, 50, 48, 52, 49, 50, 49, 51], [100, 99, 100]),
        ([900, 1, 2, 3], [1, 2, 3]),
        ([1, 2, 3, 900], [2, 3, 900]),
        ([1, 2, 900, 3, 4], [900, 3, 4]),
    ],
)
def test_equal_times_are_never_parted_and_every_fold_has_rows(splits, sizes, held):
    days = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    found = splits(table(len(days)).assign(day=days), folds=3, time="day")
    assert [len(own) for _, own in found] == held
    for rest, own in found:
        assert rest == np.flatnonzero(days < days[own].min()).tolist()


@pytest.mark.parametrize("way", [{"stratify": True}, {"group": "firm"}, {"time": "day"}])
def test_cv_is_training_on_each_rest_and_measuring_on_each_fold(splits, way):
    rows = table().assign(people=lambda own: own["row"] % 4 + 1)
    options = {"positive": "b", "weight": "people", "ignore": way.get("group")}
    found, shares = splits(rows, folds=3, **way, **options), []
    for (rest, held), own in zip(found, splits.result["folds"], strict=True):
        model = partree.train(rows.iloc[rest], "class", max_depth=2, **options)
        expected = model.evaluate(rows.iloc[held]) | {"nodes": model.nodes}
        expected["training_rows"] = len(rest)
        assert own == pytest.approx({key: expected[key] for key in own})
        shares.append(model.predict_proba(rows.iloc[held]))
    tested = rows.iloc[[row for _, held in found for row in held]]
    expected = metrics.log_loss(tested["class"], np.vstack(shares), sample_weight=tested["people"])
    assert (splits.result["rows"], splits.result["log_loss"]) == pytest.approx(
        (len(tested), expected)
    )


def test_a_regression_by_time_leaves_out_rows_with_no_target(splits):
    rows = table().assign(**{"class": lambda own: own["x"].round(1)})
    rows.loc[:9, ["class", "day"]] = None
    errors = []
    for rest, held in splits(rows, folds=3, time="day", task="regression"):
        assert rows["day"][rest].max() < rows["day"][held].min()
        model = partree.train(rows.iloc[rest], "class", max_depth=2, task="regression")
        errors += list(model.predict(rows.iloc[held]) - rows["class"][held])
    assert splits.result["mae"] == pytest.approx(np.abs(errors).mean())


def test_it_returns_what_the_command_prints(tmp_path, capsys):
    table().to_csv(path := tmp_path / "rows.csv", index=False)
    flags = ["cv", path, "--target=class", "--positive=c", "--folds=3", "--group=firm", "--seed=4"]
    assert command(*flags, "--json") == 0
    expected = json.loads(capsys.readouterr().out)
    assert partree.cv(path, "class", positive="c", folds=3, group="firm", seed=4) == expected
    assert command(*flags) == 0
    mean = np.mean([fold["log_loss"] for fold in expected["folds"]])
    assert f"{expected['log_loss']:.4f} (mean {mean:.4f}, standard" in capsys.readouterr().out


@pytest.mark.thorough
def test_new_ranks_get_a_fold_column_that_is_ignored():
    settings = {"folds": 3, "time": "day", "ignore": "day"}
    assert partree.cv(table(), "class", ranks=2, **settings) == partree.cv(
        table(), "class", **settings
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"group": "frim"}, "no column 'frim'. Did you mean 'firm'"),
        ({"time": "dya"}, "no column 'dya'"),
        ({"group": "gappy"}, "the group column 'gappy' has a missing value"),
        ({"time": "gappy"}, "the time column 'gappy' has a missing value"),
        ({"group": "pair", "folds": 3}, "`folds` is 3, and .* 'pair' has only 2 groups"),
        ({"time": "pair", "folds": 2}, "only 2 different values, and folds=2 needs 3"),
        ({"time": "word"}, "'word' must hold numbers, dates or times, but .* has 'soon' in it"),
        ({"time": "flag"}, "'flag' must hold numbers, dates or times"),
        ({"time": "day", "categorical": "day"}, "is the time, which has an order"),
        ({"group": "class"}, "cannot be both the target and the group"),
        ({"group": "firm", "stratify": True}, "stratify=True and `group` exclude each other"),
        ({"time": "day", "seed": 0}, "`seed` has nothing to draw"),
        ({"stratify": True, "criterion": "poisson"}, "stratify=True needs classes"),
        ({"group": np.arange(60)}, "group is the name of a column"),
        ({"folds": 1}, "bad folds"),
        ({"folds": 61}, "the data has 60 rows"),
        ({"checkpoint": "folder"}, "takes no checkpoint"),
    ],
)
@pytest.mark.parametrize("is_text", [False, True])
def test_bad_input_is_named(settings, message, is_text, tmp_path):
    data = table(60).assign(gappy=[*range(59), None], pair=[0, 1] * 30, word="soon", flag=True)
    if is_text:
        data.to_csv(data := tmp_path / "rows.csv", index=False, na_rep="nan")
    with pytest.raises(partree.InputError, match=message):
        partree.cv(data, "class", **settings)
