"""A database that is written to while it is read gives the rows of one moment, or is refused."""

import json
import sys

import pytest
from adbc_driver_postgresql import dbapi as postgresql
from adbc_driver_sqlite import dbapi as sqlite

import partree
from partree.data.readers import databases
from tests import commands
from tests.databases import new_name

DAYS = [f"2024-01-{day:02}" for day in range(1, 13)]  # SQLite's text, which takes two passes
LABELS = list("aabbaabbaabb")


def write(uri, *statements):
    """Through ADBC, since two SQLite libraries in one process do not see each other's locks."""
    driver = sqlite if uri.startswith("sqlite") else postgresql
    place = uri.removeprefix("sqlite:///")
    with driver.connect(place, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            cursor.execute(statement)


def fill(uri, *first):
    name, rows = new_name(), ", ".join(map(str, zip(DAYS, LABELS, strict=True)))
    write(uri, *first, f"CREATE TABLE {name} (x date, y text)", f"INSERT INTO {name} VALUES {rows}")
    return name


def rewrite(uri, name):
    """The number of rows stays, so that counting them shows nothing."""
    write(uri, f"UPDATE {name} SET y = y || 'x', x = '2030-01-01'")


@pytest.fixture(params=["sqlite", "postgres"])
def table(request, tmp_path):
    if request.param == "postgres":
        uri = request.getfixturevalue("postgres")
        return uri, fill(uri)
    uri = f"sqlite:///{tmp_path}/a.db"
    return uri, fill(uri, "PRAGMA journal_mode = wal")


def before_each_pass(monkeypatch, action):
    batches = databases._Relation.batches

    def interrupted(*arguments):
        action()
        return batches(*arguments)

    monkeypatch.setattr(databases._Relation, "batches", interrupted)


def test_training_reads_one_snapshot(table, monkeypatch):
    uri, name = table
    expected = partree.train(f"{uri}#{name}", "y", prune="none")
    before_each_pass(monkeypatch, lambda: rewrite(uri, name))
    assert partree.train(f"{uri}#{name}", "y", prune="none").hash == expected.hash
    assert partree.train(f"{uri}#{name}", "y", prune="none").hash != expected.hash


def test_prediction_reads_one_snapshot(table, monkeypatch):
    uri, name = table
    model = partree.train(f"{uri}#{name}", "y", prune="none")
    before_each_pass(monkeypatch, lambda: rewrite(uri, name))
    assert model.predict(f"{uri}#{name}").tolist() == LABELS


def test_sqlite_without_a_log_holds_writers_off_until_the_rows_are_read(tmp_path, monkeypatch):
    uri, refused = f"sqlite:///{tmp_path}/a.db", []
    name = fill(uri)

    def try_to_write():
        with pytest.raises(Exception, match="locked") as caught:
            rewrite(uri, name)
        refused.append(caught)

    before_each_pass(monkeypatch, try_to_write)
    assert partree.train(f"{uri}#{name}", "y", prune="none").classes.tolist() == ["a", "b"]
    assert refused
    rewrite(uri, name)


def test_an_error_that_is_kept_holds_no_lock(tmp_path):
    """A notebook keeps the last error, and its user goes on to correct the table."""
    uri = f"sqlite:///{tmp_path}/a.db"
    name = fill(uri)
    write(uri, f"INSERT INTO {name} VALUES ('2024-01-31 noon', 'a')")
    with pytest.raises(partree.InputError, match="noon") as kept:
        partree.train(f"{uri}#{name}", "y")
    write(uri, f"DELETE FROM {name} WHERE x LIKE '%noon'")
    assert kept.value
    assert partree.train(f"{uri}#{name}", "y", prune="none").leaves == 6


# Rank 1 commits just before the step that is named, and once rank 0 has a snapshot of its own.
ON_RANKS = """
import json, sys
from mpi4py import MPI
import partree
from partree.data.readers import connections, databases
from tests.data.test_snapshots import rewrite

uri, name = sys.argv[1:]
world, outcomes = MPI.COMM_WORLD, {}
session = connections._SqliteSession if uri.startswith("sqlite") else connections._PostgresSession

def train():
    try:
        return partree.train(f"{uri}#{name}", "y", prune="none", comm=world).hash
    except partree.InputError as error:
        return str(error)

for owner, step in ((databases._Relation, "batches"), (session, "take_snapshot")):
    original = getattr(owner, step)

    def interrupted(*arguments):
        setattr(owner, step, original)
        if world.rank == 0:
            found = original(*arguments)
        world.Barrier()
        if world.rank == 1:
            rewrite(uri, name)
            found = original(*arguments)
        return found

    before = train()
    setattr(owner, step, interrupted)
    outcomes[step] = [before, train()]
if world.rank == 0:
    print(json.dumps(outcomes))
"""


@pytest.mark.thorough
def test_ranks_read_one_snapshot_or_stop(table, request):
    uri, name = table
    command = commands.under_mpiexec(2, sys.executable, "-c", ON_RANKS, uri, name)
    outcomes = json.loads(commands.run(command, cwd=request.config.rootpath).stdout)
    before, during = outcomes["batches"]
    assert during == before
    assert outcomes["take_snapshot"][0] != before
    before, during = outcomes["take_snapshot"]
    if uri.startswith("sqlite"):
        assert "was written to while the ranks opened it" in during
    else:
        assert during == before
