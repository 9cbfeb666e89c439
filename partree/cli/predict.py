from pathlib import Path
from typing import Annotated

from typer import Option

from partree.cli.console import DataArgument, ModelArgument


def predict(
    model: ModelArgument,
    data: DataArgument,
    output: Annotated[
        Path | None,
        Option(
            "-o", "--output", metavar="FILE", help="CSV or Parquet.  [default: standard output]"
        ),
    ] = None,
    proba: Annotated[bool, Option("--proba", help="Add a column p_CLASS for each class.")] = False,
) -> None:
    """Write a prediction for each row, in order."""
    from partree.api.predictions import write_predictions

    write_predictions(model, data, output, proba)
