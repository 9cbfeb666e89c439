import json
from typing import Annotated, Any

from typer import Option

from partree.cli.console import DataArgument, ModelArgument
from partree.cli.flags import Query
from partree.data.locations import with_query

_MOST_CLASSES_SHOWN = 30


def evaluate(
    model: ModelArgument,
    data: DataArgument,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    query: Query = None,
) -> None:
    """Measure a model's accuracy on labelled rows."""
    from partree.api.model import load

    result = load(model).evaluate(with_query(data, query))
    if as_json:
        print(json.dumps(result))
        return
    print(f"rows      {result['rows']:,}")
    print(f"errors    {result['errors']:,} ({1 - result['accuracy']:.2%})")
    print(f"accuracy  {result['accuracy']:.2%}\n")
    if len(result["classes"]) <= _MOST_CLASSES_SHOWN:
        _print_confusion(result)
    else:
        print("For the confusion matrix of this many classes, pass --json.")


def _print_confusion(result: dict[str, Any]) -> None:
    from partree.export.conditions import quoted

    names = [quoted(str(label)) for label in result["classes"]]
    table = [["actual \\ predicted", *names]]
    for name, counts in zip(names, result["confusion"], strict=True):
        table.append([name, *(f"{count:,}" for count in counts)])
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for name, *cells in table:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
