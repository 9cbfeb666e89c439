"""`partree inspect`."""

from typing import TYPE_CHECKING

import typer

from partree.cli import flags
from partree.cli.console import print_columns
from partree.data.readers.locations import with_query
from partree.options import parse_options

if TYPE_CHECKING:
    from partree.data.loading.inspection import Summary

_MOST_WORDS = 4
_OPTIONS = (
    "target",
    "task",
    "weight",
    "exposure",
    "categorical",
    "ignore",
    "parse",
    *flags.READING,
)


@flags.shared("query", *_OPTIONS)
def inspect(
    context: typer.Context,
    data: flags.Data,
) -> None:
    """Show how each column would be read.

    Examples:
      partree inspect loans.csv
    """
    from partree.data.loading.inspection import inspect_columns
    from partree.export.conditions import quoted

    options = parse_options({"target": ""} | flags.given(context, *_OPTIONS))
    rows, summaries = inspect_columns(with_query(data, context.params["query"]), options)
    print(f"{rows:,} rows, {len(summaries):,} columns\n")
    table = [[quoted(s.column.name), s.role, f"{s.missing:,}", _values(s)] for s in summaries]
    print_columns([["column", "read as", "missing", "values"], *table], "<<><")
    if any(each.role == "refused" for each in summaries):
        raise typer.Exit(2)


def _values(summary: "Summary") -> str:
    """Describe a column's range or its commonest values, and add any note on it."""
    from partree.export.conditions import format_cut, quoted

    seen = ""
    if summary.span:
        seen = " to ".join(format_cut(end, summary.column) for end in summary.span)
    elif words := summary.words:
        common = [f"{quoted(word)} ({count:,})" for word, count in words.most_common(_MOST_WORDS)]
        seen = f"{len(words):,}: {', '.join(common)}{', ...' if len(words) > _MOST_WORDS else ''}"
    return "; ".join(filter(None, [seen, summary.note]))
