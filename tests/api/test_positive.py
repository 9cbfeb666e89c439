"""Trees that score one class's risk."""

import math
import warnings
from collections import Counter

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import partree
from tests import oracle
from tests.tables import BINARY

TWO_GROUPS = {
    "group": ["a"] * 1000 + ["b"] * 1000,
    "claim": [1] * 10 + [0] * 990 + [1] * 400 + [0] * 600,
}


def test_groups_that_differ_only_in_their_risk_stay_apart(tmp_path):
    with pytest.warns(partree.PartreeWarning, match=r"single leaf.*'1' \(20.5%\).*positive='1'$"):
        assert partree.train(TWO_GROUPS, "claim").nodes == 1
    with warnings.catch_warnings(action="error"):
        model = partree.train(TWO_GROUPS, "claim", positive=1)
    assert model.predict_proba({"group": ["a", "b"]})[:, 1].tolist() == [0.01, 0.4]
    model.save(tmp_path / "model.json")
    assert oracle.stored(model)["format_version"] == 2
    assert partree.load(tmp_path / "model.json").options == model.options
    assert (model.options["positive"], model.options["prune"]) == ("1", "likelihood")


@pytest.mark.parametrize("options", [{"prune": "mdl"}, {"cp": 0.01}], ids=str)
def test_chance_is_not_blamed_for_what_counting_errors_cut(options):
    with pytest.warns(partree.PartreeWarning, match="single leaf, as it counts wrong labels"):
        partree.train(TWO_GROUPS, "claim", positive=1, **options)


def test_a_class_that_is_never_predicted_is_named():
    table = {"x": [0] * 500 + [1] * 500, "y": ["no"] * 500 + ["yes"] * 480 + ["very rare"] * 20}
    with pytest.warns(partree.PartreeWarning, match="never predicts.*positive='very rare'"):
        partree.train(table, "y")


@pytest.mark.parametrize(
    ("labels", "positive"),
    [([False, True], True), ([1, 0], 0), ([0.0, 1.0], 1), ([0, 1], 1.0), (["No", "Yes"], "yes")],
)
def test_the_class_may_be_named_in_its_own_type(labels, positive):
    table = TWO_GROUPS | {"claim": np.array(labels)[TWO_GROUPS["claim"]]}
    model = partree.train(table, "claim", positive=positive)
    assert model.classes[model._tree.positive] == labels[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"positive": 2}, "no class '2'"),
        ({"positive": ""}, "no class ''"),
        ({"positive": 1, "task": "regression"}, "needs classes"),
        ({"positive": 1, "rules": True}, "changes a label"),
        ({"positive": 1, "algorithm": "c45"}, "implies"),
    ],
)
def test_what_it_cannot_mean_is_refused(options, cause):
    with pytest.raises(partree.InputError, match=cause):
        partree.train(TWO_GROUPS, "claim", **options)


def with_a_code(seed, rows, categories):
    """The code tells of the class more or less, and `x` a little."""
    chance = np.random.default_rng(seed)
    codes, x = chance.integers(categories, size=rows), chance.integers(2, size=rows)
    is_event = chance.random(rows) < 0.1 + 0.05 * x + chance.uniform(0, 0.3) * (codes % 2)
    return {"code": [f"w{each}" for each in codes], "x": x * 1.0, "class": is_event * 1}


def nats(counts):
    """Of two classes, coded one row after another by Krichevsky and Trofimov's estimate."""
    chances = [seen + 0.5 for count in counts.values() for seen in range(count)]
    return -sum(math.log(each / (place + 1)) for place, each in enumerate(chances))


@pytest.mark.parametrize("weight", [None, "weight"])
def test_many_categories_compete_only_if_they_pay_their_way(weight):
    outcomes = Counter()
    for seed in range(40):
        categories = 32 if seed % 8 == 0 else 33 + seed
        table = with_a_code(seed, 1200, categories)
        if weight:  # one light row, so that the nodes have sums
            table["weight"] = np.append(0.999, np.ones(1199))
        settings = {"max_depth": 1, "prune": "none", "weight": weight}
        free = oracle.nodes_of(partree.train(table, "class", **settings))
        assert free.column == "code"
        sides = [Counter({k: round(n) for k, n in each.counts.items()}) for each in free.children]
        saving = nats(sides[0] + sides[1]) - sum(map(nats, sides))
        pays = categories <= 32 or saving > math.log(4 * 2) + categories * math.log(2)
        guarded = partree.train(table, "class", positive=1, **settings)
        assert oracle.nodes_of(guarded).column == ("code" if pays else "x"), seed
        assert guarded.splits(table)[0]["barred"] != pays
        outcomes[pays] += 1
    assert min(outcomes[True], outcomes[False]) > 8


def test_every_algorithm_keeps_to_that_rule():
    table = with_a_code(4, 30_000, 900) | {"z": np.arange(30_000) % 977}
    settings = {"prune": "none", "max_depth": 5}
    hashes = {
        partree.train(table, "class", positive=1, algorithm=each, **settings).hash
        for each in BINARY
    }
    assert len(hashes) == 1
    assert partree.train(table, "class", **settings).hash not in hashes


def halves(table):
    is_held = np.random.default_rng(0).random(len(table)) < 0.25
    return table.filter(~is_held), table.filter(is_held)


def held_out_scores(train, test, target, positive):
    model = partree.train(train, target, positive=positive)
    risks = model.predict_proba(test)[:, model.classes.tolist().index(positive)]
    truth = test[target].to_numpy(zero_copy_only=False) == positive
    return roc_auc_score(truth, risks), log_loss(truth, risks)


def scikit_learns_best(train, test, target, positive):
    """By each measure, with the leaf size chosen on the held-out rows themselves."""
    frames = [each.to_pandas() for each in (train, test)]
    truths = [each.pop(target) == positive for each in frames]
    words = frames[0].select_dtypes(exclude="number").columns
    coder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    coder.fit(frames[0][words].astype(str))
    for each in frames:
        each[words] = coder.transform(each[words].astype(str))
    trees = (DecisionTreeClassifier(min_samples_leaf=n, random_state=0) for n in LEAF_SIZES)
    risks = [tree.fit(frames[0], truths[0]).predict_proba(frames[1])[:, 1] for tree in trees]
    return max(roc_auc_score(truths[1], r) for r in risks), min(
        log_loss(truths[1], r) for r in risks
    )


LEAF_SIZES = (50, 100, 200, 500, 1000, 2000, 5000)


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["bemtpl97", "census-income"])
def test_with_no_tuning_it_is_near_scikit_learns_best(public_data, name):
    if name == "bemtpl97":
        table = pq.read_table(public_data / "insurance/bemtpl97.parquet")
        case = (*halves(table.drop_columns(["id", "nclaims", "amount", "average"])), "claim", "1")
    else:
        parts = (
            pq.read_table(public_data / name / f"{each}.parquet") for each in ("train", "test")
        )
        train, test = (each.drop_columns("instance_weight") for each in parts)
        case = train, test, "class", max(set(train["class"].to_pylist()))
    (auc, loss), (best_auc, best_loss) = held_out_scores(*case), scikit_learns_best(*case)
    print(name, auc, best_auc, loss, best_loss)
    assert auc > best_auc - 0.01
    assert loss < best_loss * 1.01


@pytest.mark.thorough
@pytest.mark.filterwarnings("ignore::partree.PartreeWarning")
def test_thousands_of_tail_numbers_cost_little(public_data):
    flights = pq.read_table(public_data / "large/nycflights13.parquet")
    flights = flights.filter(pc.is_valid(flights["arr_delay"]))
    flights = flights.append_column("late", pc.greater_equal(flights["arr_delay"], 15))
    known_later = ["arr_delay", "arr_time", "air_time", "dep_time", "dep_delay"]
    flights = flights.drop_columns([*known_later, "time_hour"])
    tables = flights, flights.drop_columns("tailnum")
    with_them, without = (held_out_scores(*halves(each), "late", True)[0] for each in tables)
    print(with_them, without)
    assert with_them > without - 0.02 > 0.68
