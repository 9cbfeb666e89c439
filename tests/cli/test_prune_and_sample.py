import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import partree as package
from partree.api.sampling import NO_STRATUM, draw
from tests.commands import partree


@pytest.mark.thorough
def test_pruning_a_saved_tree_is_training_with_that_method(data):
    Path("held.csv").write_text("\n".join(data.read_text().splitlines()[:400]))
    package.train(data, "class", prune="none").save("full.json")
    flags = ["--prune", "reduced-error", "--validation", "held.csv"]
    pruned = partree("prune", "full.json", *flags, "-o", "small.json")
    partree("train", data, "--target", "class", *flags, "-n", 2)
    assert package.load("model.json").hash == package.load("small.json").hash in pruned.stdout


def test_cart_prints_its_complexity_table(data):
    lines = partree("train", data, "--target", "class", "--algorithm", "cart").stdout.splitlines()
    assert lines[0].split() == ["cp", "splits", "rel_error", "held_out_error", "standard_error"]
    assert lines[1].split()[1:3] == ["0", "1"]


def test_quotas_are_rounded_by_largest_remainder_and_any_row_may_be_drawn():
    strata = np.repeat([0, NO_STRATUM, 1, 2], [47, 9, 36, 17])
    chosen = np.array([draw(strata, 10, seed) for seed in range(200)])
    assert {tuple(np.bincount(strata[each])) for each in chosen} == {(5, 3, 2)}
    np.testing.assert_array_equal(chosen.any(axis=0), strata != NO_STRATUM)


@pytest.mark.thorough
def test_a_sample_has_whole_rows_in_the_shares_of_the_guides_leaves():
    labels = ["a"] * 600 + ["b"] * 300 + ["c"] * 100 + [""] * 50
    lines = ["id;x;class", *(f"00{row};{row},50;{label}" for row, label in enumerate(labels))]
    Path("rows.csv").write_text("\n".join(lines))
    command = ["sample", "rows.csv", "--target", "class", "--ignore", "id", "--stratum-size", 100]
    partree(*command, "--size", 50, "-o", "sample.csv")
    header, *rows = csv.reader(Path("sample.csv").read_text().splitlines())
    assert {";".join(row) for row in [header, *rows]} < set(lines)
    assert Counter(row[2] for row in rows) == {"a": 30, "b": 15, "c": 5}
    again = partree(*command, "--size", 50, "-n", 2, "--guide", "c45").stdout
    assert again == Path("sample.csv").read_text()
    assert "1,000 rows with a label" in partree(*command, "--size", 1001, status=2).stderr


def test_the_sampling_experiment(data):
    keys = f'data = "{data}"\ntest = "{data}"\ntarget = "class"\nalgorithm = ["c45"]\n'
    Path("study.toml").write_text(keys + "size = 300\nstratum_size = 500\ndraws = 3\nbins = 4")
    summary = csv.DictReader(partree("experiment", "study.toml", "-o", "out").stdout.splitlines())
    draws = list(csv.DictReader(Path("out/draws.csv").read_text().splitlines()))
    guided = np.array(
        [float(row["accuracy_percent"]) for row in draws if row["sample"] == "guided"]
    )
    assert list(next(summary).values())[2:] == [
        f"{guided.mean():.3f}",
        f"{4.302653 * guided.std(ddof=1) / 3**0.5:.3f}",
    ]
