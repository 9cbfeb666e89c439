"""Evaluating on rows whose labels the model lacks. scikit-learn is the oracle."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from sklearn import metrics

import partree
from partree.cli.scores import print_scores
from tests.tables import large_mixed

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr("partree.data.new_rows.features.batch_rows", lambda _: 700)
    monkeypatch.setattr("partree.api.measures.class_scores._CELLS_AT_ONCE", 1000)


def two_classes(labels=("a", "b")):
    return partree.train({"x": [0, 1], "y": list(labels)}, "y", prune="none")


def assert_means_agree(found, actual, predicted):
    means = metrics.precision_recall_fscore_support(
        actual, predicted, average="macro", zero_division=0
    )
    assert [found[key] for key in ("precision", "recall", "f1")] == pytest.approx(means[:3])
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(actual, predicted))


@pytest.mark.parametrize("algorithm", ["auto", "c45"])
def test_classes_that_training_lacks_count_as_in_scikit_learn(algorithm):
    model = partree.train(large_mixed(600, 3), "class", algorithm=algorithm)
    new, rng = large_mixed(1500, 3, seed=1), np.random.default_rng(0)
    labels = np.array(new["class"], object)
    labels[rng.choice(1500, 400)] = rng.choice(["worm", "Bot", "scan", None], 400)
    with pytest.warns(partree.PartreeWarning, match="never saw"):
        found = model.evaluate(new | {"class": labels})

    kept = np.not_equal(labels, None)
    actual, predicted = labels[kept], model.predict(new)[kept]
    classes = [*model.classes, "Bot", "scan", "worm"]
    assert (found["classes"], found["unseen_classes"], found["rows"]) == (classes, 3, kept.sum())
    assert_means_agree(found, actual, predicted)
    each = metrics.precision_recall_fscore_support(
        actual, predicted, labels=classes, zero_division=0
    )
    for key, own in zip(("precision", "recall", "f1", "support"), each, strict=True):
        np.testing.assert_allclose(found["by_class"][key], own)
    matrix = metrics.confusion_matrix(actual, predicted, labels=classes)
    assert found["confusion"] == matrix.tolist()
    shares = model.predict_proba(new)[kept].round(12)
    areas = [metrics.roc_auc_score(actual == c, shares[:, i]) for i, c in enumerate(model.classes)]
    assert found["by_class"]["roc_auc"] == pytest.approx([*areas, None, None, None])
    assert found["roc_auc"] == pytest.approx(np.mean(areas))


@pytest.mark.parametrize(
    ("known", "new", "classes"),
    [
        ([1, 2], ["1", "10", "7", "7.0"], [1, 2, 7, 10]),
        ([1, 2], ["1", "other", "2.5"], [1, 2, "2.5", "other"]),
        ([0.5, 2.0], ["2", "3", "inf"], [0.5, 2.0, 3.0, "inf"]),
        ([True, True], ["true", "FALSE", "false"], [True, False]),
        (["1", "2"], ["1", "3"], ["1", "2", "3"]),
    ],
)
def test_a_new_label_has_the_type_of_the_models_own_if_it_can(known, new, classes):
    found = two_classes(known).evaluate({"x": [0] * len(new), "y": new})
    assert json.dumps(found["classes"]) == json.dumps(classes)


def with_many_labels(count):
    labels = ["a", "b", *(f"id{row % count}" for row in range(count + 500))]
    return {"x": np.arange(len(labels)) % 2, "y": labels}


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_very_many_labels_are_listed_as_one_and_still_counted(capsys):
    model, new = two_classes(), with_many_labels(1500)
    with pytest.warns(partree.PartreeWarning, match="listed as one"):
        found = model.evaluate(new)
    assert (found["classes"], found["unseen_classes"]) == (["a", "b", None], 1500)
    assert found["confusion"] == [[1, 0, 0], [0, 1, 0], [1000, 1000, 0]]
    assert_means_agree(found, new["y"], model.predict(new))
    print_scores(found, as_json=False)
    assert "1,500 labels (not in the model)  1,000  1,000\n" in capsys.readouterr().out


def test_the_number_of_labels_is_estimated_past_what_is_held(monkeypatch):
    monkeypatch.setattr("partree.api.measures.unseen_classes._MOST_COUNTED", 1500)
    count = two_classes().evaluate(with_many_labels(9000))["unseen_classes"]
    assert count != 9000
    assert count == pytest.approx(9000, rel=3 / 1500**0.5)


def test_the_text_gives_each_class_and_its_support(capsys):
    model = partree.train({"x": [0, 1, 2], "y": [*"abc"]}, "y", prune="none")
    print_scores(model.evaluate({"x": [0, 0, 1, 1], "y": [*"azbb"]}), as_json=False)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[4:16]] == [
        "precision recall F1 ROC AUC support",
        "a 0.5000 1.0000 0.6667 0.8333 1",
        "b 1.0000 1.0000 1.0000 1.0000 2",
        "c - - - - 0",
        "z (not in the model) 0.0000 0.0000 0.0000 - 1",
        "mean of the classes 0.5000 0.6667 0.5556 0.9167 4",
        "",
        "actual \\ predicted a b c",
        "a 1 0 0",
        "b 0 2 0",
        "c 0 0 0",
        "z (not in the model) 1 0 0",
    ]


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_kdd99_has_scikit_learns_figures(public_data, monkeypatch):
    monkeypatch.undo()
    model = partree.train(public_data / "large" / "kdd99-train.parquet", "class")
    test = pq.read_table(public_data / "large" / "kdd99-test.parquet")
    assert_means_agree(model.evaluate(test), test["class"].to_pylist(), model.predict(test))
