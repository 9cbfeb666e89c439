from pathlib import Path
from typing import Annotated

from typer import Option

from partree.cli.console import DataArgument, ModelArgument
from partree.cli.flags import Query
from partree.data.locations import with_query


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
    query: Query = None,
) -> None:
    """Write a prediction for each row, in order."""
    from partree.api.predictions import write_predictions

    write_predictions(model, with_query(data, query), output, proba)
