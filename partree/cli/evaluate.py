import typer

from partree.cli import flags
from partree.cli.console import DataArgument, ModelArgument
from partree.cli.scores import print_scores
from partree.data.locations import with_query


@flags.with_reading_flags
def evaluate(
    context: typer.Context,
    model: ModelArgument,
    data: DataArgument,
    as_json: flags.Json = False,
    query: flags.Query = None,
) -> None:
    """Measure a model on labelled rows."""
    from partree.api.model import load

    print_scores(
        load(model).evaluate(with_query(data, query), **flags.reading_of(context)), as_json
    )
