"""Launches are slow, so each is checked for many things."""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import partree as package
from tests.commands import partree, run
from tests.databases import into_postgres, into_sqlite
from tests.sites.jobs import read_audit, saved, separate_commands

ROOT = Path(__file__).parents[2]


def pooled(table, **options):
    return package.train(table, "class", algorithm="id3", **options)


def backwards(table):
    return table.select(table.column_names[::-1])


def test_one_site(table):
    flags = ["--criterion", "gain-ratio", "--bins", 4, "--min-samples-leaf", 3]
    partree("sites", saved(table, "a.csv"), "--target", "class", *flags, mpiexec=2)
    expected = pooled(table, criterion="gain-ratio", bins=4, min_samples_leaf=3)
    assert package.load("model.json").hash == expected.hash


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("class", {"algorithm": "auto"}),
        *(
            pytest.param(*case, marks=pytest.mark.thorough)
            for case in [
                (
                    "wide",
                    {"algorithm": "auto", "task": "regression", "weight": "ages", "cp": 0.002},
                ),
                ("class", {"algorithm": "id3", "prune": "pessimistic"}),
            ]
        ),
    ],
    ids=["auto", "regression", "id3 pruned"],
)
def test_the_options_of_train_give_its_tree(table, tmp_path, target, options):
    sources = saved(table[:700], "a.csv"), into_sqlite(tmp_path / "b.db", backwards(table[700:]))
    flags = [word for name, value in options.items() for word in (f"--{name}", value)]
    partree("sites", *sources, "--target", target, *flags, "--audit", "audit")
    assert package.load("model.json").hash == package.train(table, target, **options).hash
    kinds = {entry["kind"] for entry in read_audit("audit/site-2.jsonl")}
    assert ("CountParts" in kinds) == (options["algorithm"] == "auto")


@pytest.mark.thorough
def test_seven_uneven_sites_some_empty_and_one_with_one_class(table, tmp_path):
    alone = pc.equal(table["class"], "c01")
    rest = table.filter(pc.invert(alone))
    sources = [
        saved(table[:0], "empty.csv"),
        saved(backwards(table.filter(alone)), "one-class.parquet"),
        saved(rest[:1], "one-row.csv"),
        into_sqlite(tmp_path / "empty.db", table[:0]),
        into_sqlite(tmp_path / "some.db", backwards(rest[1:90])),
        saved(table[:0], "empty.parquet"),
        saved(rest[90:].rename_columns([name.upper() for name in rest.column_names]), "most.csv"),
    ]
    partree("sites", *sources, "--target", "class", "--report", "run.json")
    assert package.load("model.json").hash == pooled(table).hash
    rows = [rank["rows"] for rank in json.loads(Path("run.json").read_text())["per_rank"]]
    assert rows == [0, 0, len(table) - len(rest), 1, 0, 89, 0, len(rest) - 90]


@pytest.mark.thorough
def test_census_income_on_four_kinds_of_source(public_data, postgres, tmp_path):
    census = pq.read_table(public_data / "census-income" / "train.parquet")
    sources = [
        saved(census[:20_000], "a.csv"),
        saved(backwards(census[20_000:150_000]), "b.parquet"),
        into_sqlite(tmp_path / "c.db", census[150_000:170_000]),
        into_postgres(postgres, census[170_000:]),
    ]
    partree("sites", *sources, "--target", "class", "--ignore", "instance_weight")
    assert package.load("model.json").hash == pooled(census, ignore="instance_weight").hash


@pytest.mark.thorough
def test_a_site_keeps_its_password_and_query(table, postgres):
    password = Path(os.environ["PGPASSFILE"]).read_text().strip().rpartition(":")[2]
    uri, name = into_postgres(postgres, table).replace("@", f":{password}@").split("#")
    site = [uri, "--query", f"SELECT * FROM {name}", "--audit", "audit.jsonl"]
    ended = run(separate_commands(["--report", "run.json"], site), env={"PGPASSFILE": "none"})
    assert package.load("model.json").hash == pooled(table).hash
    everything = ended.stdout + ended.stderr + "".join(map(Path.read_text, Path().iterdir()))
    assert not re.search(f"{password}|{name}|postgres", everything)


def test_two_sites_with_their_own_commands_and_their_audits(table, tmp_path):
    parts = {"north": table[:1300], "south": backwards(table[1300:])}
    sources = [
        saved(parts["north"], "private.csv"),
        into_sqlite(tmp_path / "private.db", parts["south"]),
    ]
    sites = [[s, "--name", n, "--audit", f"{n}.jsonl"] for s, n in zip(sources, parts, strict=True)]
    run(separate_commands(["--report", "run.json"], *sites))
    model, report = package.load("model.json"), json.loads(Path("run.json").read_text())
    assert model.hash == report["tree"]["hash"] == pooled(table).hash
    assert "private" not in Path("run.json").read_text() + Path("model.json").read_text()
    levels = report["communication"]["by_level"]
    assert [level["calls"] for level in levels] == [2 * 3] * len(levels)

    for (name, part), account in zip(parts.items(), report["per_rank"][1:], strict=True):
        audit = read_audit(f"{name}.jsonl")
        *metered, last = audit
        assert [e["kind"] for e in audit if e["kind"] != "bin counts"] == [
            *("columns", "kinds", "dictionaries", "class counts"),
            *["count tables"] * len(levels),
            "run report",
        ]
        assert sum(entry["bytes"] for entry in metered[3:]) == account["bytes_sent"]
        assert len(metered[3:]) * 2 + 2 == account["calls"]  # a reply to each, and the bins' end
        assert account["bytes_sent_to"][1:] == [0, 0]
        assert (
            sum(entry["bytes"] for entry in metered[:3]) == last["content"]["loading"]["sent_to"][0]
        )

        tables = [entry for entry in audit if entry["kind"] == "count tables"]
        sizes = [(entry["level"], len(entry["content"])) for entry in tables]
        assert sizes == [(level["level"], level["open_nodes"]) for level in levels]
        words = tables[0]["content"][0]["word"]
        counts = {(w, label): n for w, by_class in words.items() for label, n in by_class.items()}
        assert counts == Counter(
            zip(*part.select(["word", "class"]).to_pydict().values(), strict=True)
        )

        for entry in audit:  # the limits are the coordinator's questions, and are not sent
            for question in entry["content"].values() if entry["kind"] == "bin counts" else ():
                del question["at_most"]
        sent = json.dumps(metered)
        assert "private" not in sent
        assert not re.search(r"\d\.\d", sent)


@pytest.mark.thorough
def test_the_three_site_example():
    Path("configs").mkdir()
    Path("configs/example.toml").write_text((ROOT / "configs/three-sites.toml").read_text())
    run([sys.executable, ROOT / "launch/three_sites_data.py", "out/three-sites"])
    partree("sites", "--config", "configs/example.toml")
    model = package.load("out/three-sites/model.json")
    assert model.evaluate("out/three-sites/test.csv")["accuracy"] > 0.9
    assert len(list(Path("out/three-sites/audit").iterdir())) == 3
    sources = [f"sqlite:///out/three-sites/{name}.db#loans" for name in ("north", "south", "west")]
    assert model.hash == package.train(sources, **model.options).hash


NUMBERS = (np.arange(50) + 7000.125).tolist()
LABELS = ["a", "b"] * 25


@pytest.mark.parametrize(
    ("south", "message"),
    [
        ({"z": NUMBERS}, "south has no column 'x'"),
        ({"x": ["low"] * 100, "class": LABELS * 2}, "column 'x' holds numbers, but south"),
        ({"x": NUMBERS, "class": NUMBERS}, "at south: the target 'class' has 50 different numbers"),
    ],
)
@pytest.mark.thorough
def test_a_mismatch_names_the_site_and_the_column_and_sends_no_cell(south, message):
    sites = [
        [saved(pa.table({"class": LABELS} | own), f"{name}.csv"), "--name", name, "--audit", name]
        for name, own in (("north", {"x": NUMBERS}), ("south", south))
    ]
    ended = run(separate_commands([], *sites), status=2)
    assert ended.stderr.count(message) == 1
    assert "7000" not in ended.stderr + Path("north").read_text() + Path("south").read_text()
    assert not Path("model.json").exists()


@pytest.mark.parametrize("content", [None, "x,class\n1,a\n2,b,private\n"])
@pytest.mark.thorough
def test_why_a_site_cannot_read_its_data_stays_with_it(content):
    if content:
        Path("private.csv").write_text(content)
    ended = run(separate_commands([], ["private.csv"]), status=2)
    own, shared = sorted(ended.stderr.splitlines())
    assert own.startswith("partree: error at site 1: ")
    assert "private" in own
    assert shared.startswith("partree: error: site 1 cannot")
    assert "private" not in shared


@pytest.mark.thorough
def test_a_site_reads_its_file_in_its_own_way():
    Path("a.csv").write_text("town,class\nZürich,a\nBern,b\n", "utf-8")
    Path("b.csv").write_text("town!class\nZürich!a\n-!b\n", "cp1252")
    own = ["--encoding", "cp1252", "--delimiter", "!", "--na", "-"]
    run(separate_commands([], ["a.csv"], ["b.csv", *own]))
    rows = {"town": ["Zürich", "Bern", "Zürich", None], "class": list("abab")}
    assert package.load("model.json").hash == pooled(rows).hash


def test_a_site_does_not_send_the_names_of_its_rows():
    rows = pa.table({"id": [f"customer {i}" for i in range(40)], "class": ["a", "b"] * 20})
    ended = partree("sites", saved(rows, "a.csv"), "--target", "class", "--audit", ".", status=2)
    assert "'id' has 40 different values in 40 rows" in ended.stderr
    assert "customer" not in Path("site-1.jsonl").read_text()
