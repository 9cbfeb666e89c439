import csv
import io
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from partree import train
from tests.commands import PARTREE, partree, run
from tests.fuzz.harness import command


@pytest.fixture
def model(data):
    trained = train(data, "class")
    trained.save("model.json")
    return trained


def test_predict_writes_a_row_for_each_row(model, data):
    partree("predict", "model.json", data, "--proba", "-o", "out.parquet")
    written = pq.read_table("out.parquet").to_pydict()
    assert list(written) == ["prediction", "p_c00", "p_c01", "p_c02"]
    assert written["prediction"] == model.predict(data).tolist()
    assert written["p_c01"] == model.predict_proba(data)[:, 1].tolist()


def test_labels_come_back_as_they_were_written():
    labels = ["007", 'a,"b"\nc', "发色"]
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("x", "class"), *enumerate(labels)])
    train("t.csv", "class", prune="none").save("model.json")
    printed = partree("predict", "model.json", "t.csv").stdout
    assert [row[0] for row in csv.reader(io.StringIO(printed))] == ["prediction", *labels]


def test_evaluate_counts_the_wrong_predictions(model, data):
    with data.open() as file:
        labels = [row["class"] for row in csv.DictReader(file)]
    pairs = list(zip(labels, model.predict(data), strict=True))
    result = json.loads(partree("evaluate", "model.json", data, "--json").stdout)
    classes = result["classes"]
    assert result["confusion"] == [[pairs.count((a, b)) for b in classes] for a in classes]
    assert result["errors"] == sum(label != predicted for label, predicted in pairs) > 0
    assert result["accuracy"] == pytest.approx(1 - result["errors"] / 3000)
    assert f"{result['accuracy']:.2%}" in partree("evaluate", "model.json", data).stdout


@pytest.mark.thorough
def test_every_command_accepts_a_single_leaf():
    Path("t.csv").write_text("x,class\n1,a\n")
    partree("train", "t.csv", "--target", "class")
    assert partree("show", "model.json").stdout == "all rows: a (1 row)\n"
    assert partree("predict", "model.json", "t.csv").stdout == "prediction\na\n"
    assert "100.00%" in partree("evaluate", "model.json", "t.csv").stdout


def test_generated_text_and_parquet_give_one_tree():
    for name in ("g.csv", "g.parquet"):
        partree("generate", "-o", name, "--rows", 2000, "--function", 2, "--label-noise", 0.1)
    assert train("g.csv", "class").hash == train("g.parquet", "class").hash


def test_doctor_runs_two_ranks():
    assert "working on 2 ranks" in partree("doctor").stdout


def test_writing_to_dev_stdout_keeps_what_its_file_had(model, data):
    Path("log").write_text("keep\n")
    predict = [*PARTREE, "predict", "model.json", data, "-o", "/dev/stdout"]
    run(["sh", "-c", '"$@" >> log', "sh", *predict])
    assert Path("log").read_text().startswith("keep\nprediction\n")


def test_new_rows_can_be_parsed_though_the_training_rows_were_not():
    Path("train.csv").write_text("x,y\n1,a\n2,a\n30,b\n40,b\n")
    Path("new.csv").write_text("x\n$1\n$35\n")
    assert command("train", "train.csv", "--target", "y", "--prune", "none") == 0
    assert command("predict", "model.json", "new.csv", "--parse", "x", "-o", "out.csv") == 0
    assert Path("out.csv").read_text().replace('"', "").split() == ["prediction", "a", "b"]
