"""CART with numeric targets and with weights, beside an installed rpart."""

import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import partree
from tests.tables import large_mixed

pytestmark = pytest.mark.skipif(not shutil.which("Rscript"), reason="R's rpart is not installed")
RPART = """
library(rpart)
arguments <- commandArgs(TRUE)
rows <- read.csv("rows.csv", na.strings = "", stringsAsFactors = TRUE)
weights <- if (is.null(rows[["w"]])) rep(1, nrow(rows)) else rows[["w"]]
rows[["w"]] <- NULL
folds <- (seq_len(nrow(rows)) - 1) %% 10 + 1
fit <- rpart(class ~ ., rows, weights = weights, cp = as.numeric(arguments[1]), xval = folds)
predicted <- if (fit$method == "anova") predict(fit) else predict(fit)[, 1]
write.table(cbind(fit$where, predicted), "leaves.txt", row.names = FALSE, col.names = FALSE)
write.table(fit$cptable, "steps.txt", row.names = FALSE, col.names = FALSE)
"""


def beside_rpart(table, cp, folder):
    """Requires the same leaves and predictions. Gives our complexity table, and rpart's."""
    pyarrow.csv.write_csv(table, folder / "rows.csv")
    subprocess.run(["Rscript", "-e", RPART, str(cp)], cwd=folder, check=True, timeout=300)
    their_leaves, predicted = np.loadtxt(folder / "leaves.txt", unpack=True)
    is_number = not pa.types.is_string(table["class"].type)
    options = {"task": "regression" if is_number else None, "algorithm": "cart", "cp": cp}
    model = partree.train(
        table, "class", weight="w" if "w" in table.column_names else None, **options
    )
    pairs = set(zip(model.apply(table).tolist(), their_leaves.tolist(), strict=True))
    assert len(pairs) == model.leaves == len(set(their_leaves)) > 3
    ours = model.predict(table) if is_number else model.predict_proba(table)[:, 0]
    np.testing.assert_allclose(ours, predicted, rtol=1e-7, atol=1e-9)
    steps = np.array([list(step.values()) for step in model.report["complexity_table"]])
    return steps, np.loadtxt(folder / "steps.txt")


@pytest.mark.parametrize(
    ("name", "target"),
    [("california", "median_house_value"), ("diamonds", "price"), ("abalone", "rings")],
)
def test_public_sets_give_rparts_tree_and_table(public_data, tmp_path, name, target):
    table = pq.read_table(public_data / "regression" / f"{name}.parquet")
    ours, theirs = beside_rpart(table.rename_columns({target: "class"}), 0.01, tmp_path)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


@pytest.mark.parametrize("is_number", [True, False])
def test_weights_and_surrogates_give_rparts_tree(tmp_path, is_number):
    table, rng = large_mixed(3000, classes=2), np.random.default_rng(1)
    table["twin"] = table["narrow"] + rng.normal(size=3000) / 2
    signal = 2 * table["narrow"] + table["ages"] / 30 + (table["word"] < "w05") + table["wide"]
    table["narrow"] = np.where(rng.random(3000) < 0.15, np.nan, table["narrow"])
    table["class"] = signal if is_number else np.where(signal > 2, "high", "low")
    table["w"] = rng.lognormal(size=3000)
    columns = {name: pa.array(cells, from_pandas=True) for name, cells in table.items()}
    ours, theirs = beside_rpart(pa.table(columns), 0.01, tmp_path)
    np.testing.assert_allclose(ours[:, :3], theirs[:, :3], rtol=1e-6)
