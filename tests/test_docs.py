"""The docs' commands and programs run, and the flags and pages that they name exist."""

import os
import re
import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import pytest

import partree
from partree.data.agrawal import Agrawal, Recipe
from tests import commands
from tests.commands import run
from tests.databases import into_sqlite
from tests.released.test_surface import command_line

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# (\w+\.\w+)\n")
# These install software or need a cluster, so they only say that they were called.
STUBS = "".join(
    f"{name}() {{ echo {name}; }}\n" for name in ("pip", "module", "srun", "sbatch", "qsub")
)
STUBS += f'make() {{ command make --dry-run -C "{ROOT}" "$@"; }}\n'
PYTHONS_NAMES = """
import pandas
frame = new_frame = pandas.read_csv("loans.csv")
X, y = frame.drop(columns="class"), frame["class"]
"""
OTHERS_FLAGS = {"--help", "--version", "--mpi", "--ntasks", "--pty"}
OTHERS_FLAGS |= {"--hosts", "--rate", "--slots"}  # of launch/hosts.py


def make_the_files_that_pages_name():
    source = Agrawal(Recipe(rows=6000, function=2, label_noise=0.05))
    batches = source.batches(source.columns, 0, None)
    table = pa.Table.from_batches([pa.record_batch(each, source.columns) for each in batches])
    table = table.set_column(9, "class", table["class"].cast(pa.string()))
    parts = {"loans": table, "new-loans": table[:50], "north": table[:3000]}
    parts["west"] = table[:500]
    for name, rows in (parts | {"january": table[:5000], "february": table[5000:]}).items():
        pyarrow.csv.write_csv(rows, f"{name}.csv")
        pyarrow.parquet.write_table(rows, f"{name}.parquet")
    into_sqlite("south.db", table[3000:])
    into_sqlite("bank.db", table)
    shutil.copytree(ROOT / "configs", "configs")


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[pytest.mark.thorough] * (page.name != "usage.md"))
        for page in PAGES
        if re.search("^```(sh|python)$", page.read_text(), re.MULTILINE)
    ],
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    if "\npartree simulate " in page.read_text() and not shutil.which("smpirun"):
        pytest.skip("SimGrid is not installed")
    monkeypatch.chdir(tmp_path)
    make_the_files_that_pages_name()
    path = {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    for language, code in BLOCK.findall(page.read_text()):
        if named := FILE_NAME.match(code):
            Path(named[1]).write_text(code)
        elif language == "sh":
            run(["bash", "-euo", "pipefail", "-c", STUBS + code], env=path)
        elif language == "python":
            run([sys.executable, "-c", PYTHONS_NAMES + code])


def test_every_flag_in_the_docs_exists_and_every_flag_is_in_the_docs():
    offered = {name.split()[1] for name in command_line() if " --" in name}
    named = {flag for page in PAGES for flag in re.findall(r"--[a-z][a-z-]+", page.read_text())}
    assert named - OTHERS_FLAGS == offered


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        if file.startswith("https://"):
            continue
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


@pytest.mark.thorough
def test_one_file_and_one_line_add_an_algorithm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_the_files_that_pages_name()
    blocks = dict(BLOCK.findall((ROOT / "docs" / "architecture.md").read_text()))
    copy = Path(shutil.copytree(ROOT / "partree", "partree", ignore=lambda *_: ["__pycache__"]))
    compiled_already = f"__path__ = [{str(ROOT / 'partree' / 'kernels')!r}]"
    (copy / "kernels" / "__init__.py").write_text(compiled_already)
    (copy / "strategies" / "byte_probe.py").write_text(blocks["python"])
    table = (copy / "options.py").read_text()
    (copy / "options.py").write_text(table.replace('"boat",', '"boat", "byte-probe",'))
    train = ["train", "loans.csv", "--target", "class", "--algorithm", "byte-probe"]
    printed = commands.partree(*train, mpiexec=2).stdout
    assert "byte-probe on 2 ranks" in printed
    assert partree.train("loans.csv", "class").hash in printed
