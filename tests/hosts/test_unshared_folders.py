import json
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from launch.hosts import LOCAL, TEMPORARY
from tests.hosts.jobs import partree_on, run_on

pytestmark = pytest.mark.thorough

WORKSTATION = Path(__file__).parents[2] / "launch" / "workstation.sh"
TRAIN_AND_EVALUATE = """
import sys, partree, pyarrow.parquet
rows = pyarrow.parquet.read_table(sys.argv[2]) if sys.argv[1] == "table" else sys.argv[2]
try:
    model = partree.train(rows, "class", prune="none", ranks=2)
except partree.InputError as error:
    sys.exit(f"refused: {error}")
print(model.hash, model.evaluate(rows, ranks=2) == model.evaluate(rows))
"""


def from_python(host, form, data, **settings):
    return run_on(host, sys.executable, "-c", TRAIN_AND_EVALUATE, form, data, **settings)


def test_ranks_from_python_need_no_shared_folder(start_hosts, data, model):
    assert from_python(start_hosts(2)[0], "path", data).stdout.split() == [model.hash, "True"]


def test_a_table_needs_one_and_the_advice_works(start_hosts, data, model, tmp_path):
    host = start_hosts(2)[0]
    said = from_python(host, "table", data, status=1).stderr
    assert said.startswith("refused: ")
    assert f"rank 1, on host2, cannot see {TEMPORARY}" in said
    assert "TMPDIR" in said
    shared = from_python(host, "table", data, env={"TMPDIR": str(tmp_path)})
    assert shared.stdout.split() == [model.hash, "True"]


def test_a_rank_0_on_another_host_names_the_folder_that_it_lacks(start_hosts, data):
    hosts = start_hosts(3)
    elsewhere = {"PARTREE_LAUNCHER": " ".join(hosts.launcher(hosts[1:]))}
    said = from_python(hosts[0], "path", data, status=1, env=elsewhere).stderr
    assert said.startswith(f"refused: rank 0, on host2, does not share the folder {TEMPORARY} ")


def test_a_sweep_over_a_hostfile_needs_no_shared_folder(start_hosts):
    host = start_hosts(2, "mpich")[0]
    Path("sweep.toml").write_text("ranks = 2\nrows = 5000\nmax_depth = 3\nrepeats = 1")
    Path("hostfile").write_text("host1:1\nhost2:1\n")
    run_on(host, WORKSTATION, "sweep.toml", LOCAL / "out", "hostfile", env={"VENV": sys.prefix})
    record = json.loads(host.path(LOCAL / "out" / "results.jsonl").read_text())
    assert record["status"] == "ok"
    assert [each["name"] for each in record["hosts"]] == ["host1", "host2"]


def test_different_files_to_predict_get_advice_that_fits(start_hosts, table, model):
    hosts, path = start_hosts(2), LOCAL / "rows.parquet"
    model.save("model.json")
    for host, rows in zip(hosts, [table[:100], table[100:]], strict=True):
        pyarrow.parquet.write_table(rows, host.path(path))
    said = partree_on(
        hosts[0], "predict", "model.json", path, "-n", 2, "-o", "out", status=2
    ).stderr
    assert f"different files at {path}. Rows to predict" in said
    assert "train" not in said
