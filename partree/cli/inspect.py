from typing import TYPE_CHECKING

import typer

from partree.cli import flags
from partree.cli.console import DataArgument, print_columns
from partree.data.locations import with_query
from partree.options import parse_options

if TYPE_CHECKING:
    from partree.data.inspection import Summary

_MOST_WORDS = 4


@flags.with_reading_flags
def inspect(
    context: typer.Context,
    data: DataArgument,
    target: flags.Target = None,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    query: flags.Query = None,
) -> None:
    """Show how each column would be read."""
    from partree.data.inspection import inspect_columns
    from partree.export.conditions import quoted

    given = {"target": target or "", "categorical": categorical, "ignore": ignore}
    options = parse_options(given | flags.reading_of(context))
    rows, summaries = inspect_columns(with_query(data, query), options)
    print(f"{rows:,} rows, {len(summaries):,} columns\n")
    table = [[quoted(s.column.name), s.role, f"{s.missing:,}", _values(s)] for s in summaries]
    print_columns([["column", "read as", "missing", "values"], *table], "<<><")
    if any(each.role == "refused" for each in summaries):
        raise typer.Exit(2)


def _values(summary: "Summary") -> str:
    from partree.export.conditions import format_cut, quoted

    seen = ""
    if summary.span:
        seen = " to ".join(format_cut(end, summary.column) for end in summary.span)
    elif words := summary.words:
        common = [f"{quoted(word)} ({count:,})" for word, count in words.most_common(_MOST_WORDS)]
        seen = f"{len(words):,}: {', '.join(common)}{', ...' * (len(words) > _MOST_WORDS)}"
    return "; ".join(filter(None, [seen, summary.note]))
