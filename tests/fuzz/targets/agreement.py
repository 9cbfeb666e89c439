"""An agreement and a certificate, through a site's dry run."""

from pathlib import Path

from tests.fuzz.harness import Sample, command
from tests.fuzz.mutations import mutate_bytes, mutate_toml
from tests.sites.parties import AGREEMENT, agree, edit

QUICK_INPUTS = 100
ROWS = Path(__file__).parents[2] / "released" / "v1" / "rows.csv"


def samples(folder):
    (folder / "rows.csv").write_bytes(ROWS.read_bytes())
    agree("rows.csv", "--class-weight", "c00=2", "--na", "?", address="127.0.0.1:7411")
    edit('"numeric"\n', '{ kind = "numeric", edges = [0, 1.5] }\n')
    edit('"datetime"\n', '{ kind = "datetime", edges = [2024-01-31] }\n')
    terms = Sample(str(AGREEMENT), mutate, dry_run)
    return [terms] * 4 + [Sample("south.crt", mutate_bytes, dry_run)]


def mutate(content, chance):
    """With no slash, no path leaves the folder."""
    return mutate_toml(content, chance).replace(b"/", b"_")


def dry_run():
    flags = "--agreement", AGREEMENT, "--key", "north.key", "--dry-run"
    assert command("site", "rows.csv", *flags) == 0
