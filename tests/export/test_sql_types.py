"""Exported SQL, run on the table that trained the tree, gives the rows of `predict`."""

import numpy as np
import pytest

import partree
from tests.export.column_types import COLUMN_TYPES, ZONES
from tests.export.engines import ENGINES, engine

pytestmark = pytest.mark.filterwarnings("ignore::partree.PartreeWarning")

MARKS = ["-999", "gone", "2999-12-31"]
WAYS = [
    {},
    {"categorical": "x", "na": MARKS},
    {"categorical": "x"},
    {"na": MARKS},
    {"algorithm": "id3", "bins": 5},
]


def differences(database, dialect, seed, ways_for_each_type):
    """Each distinct cell has a class of its own, so a cell that goes astray always shows."""
    rng, found = np.random.default_rng(seed), []
    for declaration, draw in COLUMN_TYPES[dialect]:
        cells = [*draw(rng), None]
        order = rng.permutation(np.repeat(range(len(cells)), rng.integers(1, 4, len(cells))))
        database.fill(declaration, [cells[i] for i in order], [f"c{i}" for i in order])
        for options in rng.permutation(WAYS)[:ways_for_each_type]:
            database.set_zone(rng.choice(ZONES))
            model = partree.train(database.data(), "y", prune="none", **options)
            expected = model.predict(database.data()).tolist()
            assert len(set(expected)) > 1, declaration
            statement = model.export("sql", dialect=dialect)
            for zone in ZONES:
                database.set_zone(zone)
                rows = zip(order, database.predictions(statement), expected, strict=True)
                if astray := {cells[i] for i, label, wanted in rows if label != wanted}:
                    found.append((declaration, options, zone, astray))
    return found


def test_every_column_type_of_sqlite(request):
    with engine("sqlite", request) as database:
        assert differences(database, "sqlite", 0, 1) == []


@pytest.mark.thorough
@pytest.mark.parametrize("dialect", ENGINES)
def test_every_column_type_in_every_way(dialect, request):
    with engine(dialect, request) as database:
        assert differences(database, dialect, 1, len(WAYS)) == []
