"""`partree report`."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
from typer import Option

from partree.cli import flags
from partree.cli.console import say
from partree.errors import InputError, require_extra
from partree.options import convert, own_name


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder with results.jsonl.")],
    baseline: Annotated[
        str | None, Option(metavar="ALGORITHM", help="What speed-up is measured against.")
    ] = None,
    latency: Annotated[
        float | None, Option(metavar="SECONDS", help="One message's delay, for the modelled times.")
    ] = None,
    bandwidth: Annotated[
        float | None, Option(metavar="BYTES", help="Each rank's bytes a second, for the same.")
    ] = None,
    raw_text: flags.RawText = False,
) -> None:
    """Build a sweep's page, figures and tables from its results."""
    require_extra("lab", "matplotlib", "jinja2")
    rebuild(
        folder,
        {"baseline": baseline and own_name(baseline), "latency": latency, "bandwidth": bandwidth},
        raw_text,
    )


def rebuild(folder: Path, overrides: dict[str, Any], raw_text: bool) -> None:
    """Write a sweep's report. Exit with status 1 if runs that should agree grew different trees.

    `overrides` replace the title, baseline, latency or bandwidth of the last record, unless they
    are None.
    """
    from partree.lab.records import Presentation, hash_conflicts, read_records
    from partree.lab.report.page import write_report

    history = read_records(folder)
    if not history:
        raise InputError(f"{folder} has no results yet")
    given = {name: value for name, value in overrides.items() if value is not None}
    presentation = convert(msgspec.structs.asdict(history[-1].sweep) | given, Presentation)
    print(write_report(folder, history, presentation, raw_text))
    if conflicts := hash_conflicts(history):
        say("\n".join(f"partree: error: {conflict}" for conflict in conflicts))
        raise typer.Exit(1)
