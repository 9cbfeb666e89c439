import typer

from partree.cli import flags
from partree.cli.scores import print_scores


@flags.shared("query", *flags.READING)
def evaluate(
    context: typer.Context,
    model: flags.Model,
    data: flags.Data,
    as_json: flags.Json = False,
    threads: flags.Threads = 1,
) -> None:
    """Measure a model on labelled rows.

    Examples:
      partree evaluate model.json test.csv
    """
    from partree.api.model import load

    reading = flags.given(context, "query", *flags.READING)
    print_scores(load(model).evaluate(data, threads=threads, **reading), as_json)
