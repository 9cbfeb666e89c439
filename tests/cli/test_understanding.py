import csv
import json
from pathlib import Path

import numpy as np
import pyarrow.csv

import partree as package
from tests.commands import partree


def test_cv_is_training_each_fold_by_itself(data):
    flags = ["--target", "class", "--folds", 3, "--max-depth", 4, "--json"]
    found = json.loads(partree("cv", data, *flags, "-n", 2).stdout)
    table, folds = pyarrow.csv.read_csv(data), np.arange(3000) % 3
    models = [package.train(table.filter(folds != i), "class", max_depth=4) for i in range(3)]
    results = [model.evaluate(table.filter(folds == i)) for i, model in enumerate(models)]
    assert [fold["accuracy"] for fold in found["folds"]] == [each["accuracy"] for each in results]
    assert found["confusion"] == np.sum([each["confusion"] for each in results], axis=0).tolist()


def test_inspect_shows_every_column_even_one_that_is_refused():
    rows = (f"{row},5;{'X' if row == 7 else row};{'pq?'[row % 3]};1/2/2024" for row in range(99))
    Path("t.csv").write_text("\n".join(["price;count;word;day", *rows]))
    lines = partree("inspect", "t.csv", "--date-order", "dmy", status=2).stdout.splitlines()
    assert [" ".join(line.split())[:72] for line in lines] == [
        "99 rows, 4 columns",
        "",
        "column read as missing values",
        "price numeric 0 0.5 to 98.5; numbers with a decimal comma",
        "count refused 0 column 'count' holds numbers, but line 9 of t.csv has 'X",
        "word categorical 33 2: p (33), q (33)",
        "day datetime 0 2024-02-01 to 2024-02-01; day/month/year dates",
    ]


def test_train_says_how_it_read_and_the_rest_explain(data):
    said = partree("train", data, "--target", "class").stderr
    assert "  numeric: narrow, wide, few, ages, gappy\n  categorical: word\n" in said
    model = package.load("model.json")
    rows = csv.DictReader(partree("predict", "model.json", data, "--explain").stdout.splitlines())
    assert [row["explanation"] for row in rows] == model.explain(data)
    ranked = partree("show", "model.json", "--importances").stdout.split()
    assert ranked[0] == max(model.importances, key=model.importances.get)
    partree("export", "model.json", "-o", "tree.SVG", "--depth", 2)
    assert Path("tree.SVG").read_text() == model.export("svg", depth=2)
