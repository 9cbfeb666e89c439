"""On one host. tests/hosts has the tests on several."""

import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from partree.comm.launching import remedies
from tests.commands import PARTREE, partree, run, under_mpiexec

TRAIN = ("train", "a.csv", "--target", "class")


@pytest.fixture(autouse=True)
def _a_small_file(_in_a_new_folder):
    Path("a.csv").write_text("x,class\n1,a\n2,b\n")


def program(path, script=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def test_under_a_launcher_one_rank_reports_and_only_the_platform_is_left():
    printed = partree("doctor", "a.csv", "--platform", "p.xml", mpiexec=3).stdout
    for text in ("3 ranks on 1 host", "a.csv: 1 file", "within a host: latency"):
        assert printed.count(text) == 1
    assert ElementTree.parse("p.xml").find("cluster").get("radical") == "0-0"
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "p.xml"]


def test_a_missing_file_or_folder_is_a_fault():
    printed = partree("doctor", "gone\udcff.csv", "--folder", "lost", "-n", 2, status=1).stdout
    data, folder = (line for line in printed.splitlines() if line.startswith("fault"))
    assert r"gone\udcff.csv: no such file" in data
    assert "cannot write to lost" in folder


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["p.xml", "-n", 1], "at least 2 ranks"), (["a.csv", "gone.csv", "a.csv"], "also an input")],
)
def test_a_platform_that_cannot_be_written_is_refused(flags, cause):
    assert cause in partree("doctor", "--platform", *flags, status=2).stderr


@pytest.mark.parametrize(("arguments", "status"), [(("doctor",), 1), (TRAIN, 2)])
def test_the_wrong_launcher_is_told_the_right_one(arguments, status, second_mpi):
    wrong = second_mpi / "mpiexec"
    ended = run([wrong, "-n", 2, *PARTREE, *arguments], status=status)
    assert "MPI4PY_LIBMPI" in ended.stderr
    assert f"{sys.prefix}/lib" not in ended.stderr  # which has the library that did not work
    named = ended.stderr.partition("Start partree with ")[2].partition(",")[0]
    assert Path(named).samefile(under_mpiexec(2)[0])


def test_plain_doctor_names_the_right_launcher_too(second_mpi):
    printed = partree("doctor", env={"PARTREE_LAUNCHER": str(second_mpi / "mpiexec")}, status=1)
    last = printed.stdout.splitlines()[-1]
    assert last.startswith("MPI        not working: the launcher started 2 processes")
    assert "Start partree with /" in last


def with_no_mpi_of_its_own(launcher, *arguments, path, status):
    """As in a venv with no MPI extra, on a machine that has no MPI in its usual folders."""
    script = (
        "import sysconfig, mpi4py._mpiabi, partree.cli\n"
        "sysconfig.get_config_vars()['base'] = '/no/such/venv'\n"
        "mpi4py._mpiabi.LIBMPI_PATH = ['/no/such/libmpi.so']\n"
        "partree.cli.main()"
    )
    command = [*launcher, sys.executable, "-c", script, *arguments]
    ended = run(command, status=status, env={"PATH": str(path), "PARTREE_LAUNCHER": ""})
    return ended.stdout + ended.stderr


@pytest.mark.parametrize(("arguments", "status"), [(("doctor",), 1), (TRAIN, 2)])
def test_a_module_that_sets_only_path_is_told_its_library(arguments, status, tmp_path):
    module = program(tmp_path / "module" / "bin" / "mpirun").parents[1]
    library = program(module / "lib" / "libmpi.so.40")
    path = f"{module / 'bin'}:/usr/bin:/bin"
    printed = with_no_mpi_of_its_own(under_mpiexec(2), *arguments, path=path, status=status)
    assert printed.count("no MPI library was found") == 1
    assert f"Add {library.parent} to " in printed
    assert f"LD_LIBRARY_PATH, or set MPI4PY_LIBMPI={library}" in printed


@pytest.mark.parametrize(("arguments", "status"), [(("doctor",), 0), ((*TRAIN, "-n", 2), 2)])
def test_a_site_with_only_srun_is_told_to_name_it(arguments, status, tmp_path):
    path = program(tmp_path / "bin" / "srun").parent
    printed = with_no_mpi_of_its_own([], *arguments, path=path, status=status)
    assert "PARTREE_LAUNCHER='srun --mpi=" in printed


@pytest.mark.parametrize(("vendor", "flag"), [("Open MPI", "--mpi=pmix"), ("MPICH", "--mpi=pmi2")])
def test_an_srun_whose_ranks_cannot_join_is_told_its_mpi_type(vendor, flag, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    assert flag in str(remedies.wrong_launcher(vendor, 2))
