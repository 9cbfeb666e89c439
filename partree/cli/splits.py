"""`partree splits`."""

import json
import math
from typing import Annotated, Any

import typer

from partree.cli import flags
from partree.cli.console import print_columns
from partree.data.readers.locations import with_query

_WIDEST_TEST = 70


@flags.shared("query", *flags.READING_FOR_A_MODEL)
def splits(
    context: typer.Context,
    model: flags.Model,
    data: flags.Data,
    node: Annotated[
        int, flags.flag("Its number, as predict --leaf and segments give it.", metavar="N", min=0)
    ] = 0,
    as_json: Annotated[bool, flags.flag("Print a JSON list.", "--json")] = False,
) -> None:
    """List each column's best split of a node, to see why the tree chose its own.

    Pass the rows that the tree was trained on.

    Examples:
      partree splits model.json loans.csv --node 2
    """
    from partree.api.model import load

    loaded, reading = load(model), flags.given(context, *flags.READING_FOR_A_MODEL)
    found = loaded.splits(with_query(data, context.params["query"]), node=node, **reading)
    if as_json:
        print(json.dumps(found))
    else:
        _print_table(found, loaded.options["criterion"], len(loaded.columns))


def _print_table(found: list[dict[str, Any]], criterion: str, columns: int) -> None:
    from partree.export.conditions import quoted
    from partree.export.outline import shortened

    has_scores = any(each["score"] != each["gain"] for each in found)
    numbers = ["gain", "score"] if has_scores else ["gain"]
    best = max((each["gain"] for each in found), default=0)
    decimals = min(max(4 - math.floor(math.log10(best or 1)), 0), 20)  # five digits of the best
    table = [
        [
            quoted(each["column"]),
            *(f"{each[name]:,.{decimals}f}" for name in numbers),
            ", ".join(mark for mark in ("chosen", "tied", "barred") if each[mark]),
            shortened(each["test"], _WIDEST_TEST),
        ]
        for each in found
    ]
    print_columns([["column", *numbers, "", "test"], *table], "<" + ">" * len(numbers) + "<<")
    print(f"\nThe gain is the fall in the node's impurity, by {criterion}.")
    if has_scores:
        print("The score is what the tree compares: the gain over its cost, or the gain ratio.")
    if any(each["tied"] for each in found):
        print("Of tied columns, the tree takes the earliest in the table.")
    if any(each["barred"] for each in found):
        print("A barred column has too many categories for its gain to be told from chance.")
    if rest := columns - len(found):
        print(f"{rest:,} more {'column has' if rest == 1 else 'columns have'} no split to offer.")
