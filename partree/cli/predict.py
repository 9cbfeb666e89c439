from pathlib import Path
from typing import Annotated

from typer import Context, Option

from partree.cli import flags
from partree.cli.console import DataArgument, ModelArgument
from partree.data.locations import with_query


@flags.with_reading_flags
def predict(
    context: Context,
    model: ModelArgument,
    data: DataArgument,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="CSV or Parquet.  [default: standard output]"
        ),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add a column p_CLASS for each class.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add the tests behind each one.")] = False,
    query: flags.Query = None,
) -> None:
    """Write a prediction for each row, in order."""
    from partree.api.predictions import write_predictions

    extras = ["proba"] * proba + ["explain"] * explain
    write_predictions(model, with_query(data, query), output, extras, flags.reading_of(context))
