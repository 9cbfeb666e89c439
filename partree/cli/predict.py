from typing import Annotated

from typer import Context, Option

from partree.cli import flags
from partree.data.readers.locations import with_query


@flags.shared("query", *flags.READING)
def predict(
    context: Context,
    model: flags.Model,
    data: flags.Data,
    output: flags.Table = None,
    proba: Annotated[bool, Option("--proba", help="Add a column p_CLASS for each class.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add the tests behind each one.")] = False,
    raw_text: flags.RawText = False,
    threads: flags.Threads = 1,
) -> None:
    """Write a prediction for each row, in order.

    Examples:
      partree predict model.json new-loans.csv -o predictions.csv --proba
    """
    from partree.api.predictions import write_predictions
    from partree.data.given import Paths

    extras = ["proba"] * proba + ["explain"] * explain
    data = with_query(data, context.params["query"])
    reading = flags.given(context, *flags.READING)
    write_predictions(model, Paths(data), output, extras, reading, raw_text, threads)
