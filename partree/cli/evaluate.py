import typer

from partree.cli import flags
from partree.cli.scores import print_scores


@flags.shared("query", *flags.READING)
def evaluate(
    context: typer.Context,
    model: flags.Model,
    data: flags.Data,
    as_json: flags.Json = False,
) -> None:
    """Measure a model on labelled rows.

    Examples:
      partree evaluate model.json test.csv
    """
    from partree.api.model import load

    print_scores(
        load(model).evaluate(data, **flags.given(context, "query", *flags.READING)), as_json
    )
