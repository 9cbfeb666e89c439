"""The flags that commands share, in the groups that --help shows.

A flag has the name of its option. One that is not given is left out, so that a config may speak.
"""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from typer import Argument, Context, Option

from partree import options
from partree.options import flag_of

Command = Callable[..., None]

DATA_HELP = "CSV, Parquet, Excel or ARFF files, a folder, a quoted glob, or a database URI."
Data = Annotated[list[str], Argument(metavar="DATA...", help=DATA_HELP)]
DataOrConfig = Annotated[list[str] | None, Argument(metavar="DATA...", help=DATA_HELP)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]


def flag(help_text: str, *names: str, metavar: str | None = None, **settings: Any) -> Any:
    return Option(*names, help=help_text, metavar=metavar, case_sensitive=False, **settings)


Json = Annotated[bool, flag("Print one JSON object.", "--json")]
RawText = Annotated[
    bool, flag("In a CSV, put no apostrophe before text that looks like a formula.", "--raw-text")
]
Threads = Annotated[int, flag("Share the rows among threads. -1 is all cores.", metavar="N")]
Depth = Annotated[int | None, flag("Leave out the nodes below this depth.", metavar="N")]
Table = Annotated[
    Path | None,
    flag("CSV or Parquet.  [default: standard output]", "-o", "--output", metavar="FILE"),
]


class _Flag(NamedTuple):
    kind: Any
    metavar: str | None
    help: str
    default: str | None = None  # in words


# fmt: off
_GROUPS = {
    "Input and output": {
        "target": _Flag(str, "COLUMN", "The column to predict."),
        "task": _Flag(options.TaskName, None, "Regression predicts a number.", "classification"),
        "positive": _Flag(str, "CLASS", "Grow a tree that scores this class's risk."),
        "weight": _Flag(str, "COLUMN", "Each row's weight."),
        "exposure": _Flag(str, "COLUMN", "Predict the target's events for each unit of this."),
        "categorical": _Flag(list[str], "A,B", "Columns whose numbers are codes."),
        "ignore": _Flag(list[str], "A,B", "Columns to leave out."),
        "parse": _Flag(list[str], "A,B", "Text to read as numbers or times, even with % or $."),
        "query": _Flag(str, "SQL", "For a database URI, in place of its #TABLE."),
        "output": _Flag(str, "FILE", "The model.", "model.json"),
        "report": _Flag(str, "FILE", "Write times, bytes and memory as JSON."),
        "trace": _Flag(str, "FILE", "Write each rank's computing and calls, for Perfetto."),
        "config": _Flag(Path, "FILE", "Read these settings from TOML. Flags override it."),
        "quiet": _Flag(bool, None, "Show no progress."),
    },
    "Algorithm and ranks": {
        "algorithm": _Flag(options.AlgorithmChoice, None, "How the tree is computed.", "auto"),
        "ranks": _Flag(int, "N", "Launch this many MPI ranks."),
        "threads": _Flag(int, "N", "In each rank. -1 is the rank's share of the cores.", "1"),
        "local_files": _Flag(bool, None, "Each host has its own rows at these paths."),
        "timeout": _Flag(float, "SECONDS", "End the job when a rank waits this long in one call."),
        "layout": _Flag(options.Layout, None, "How lists are dealt out.", "rows; auto chooses"),
    },
    "Growing": {
        "criterion": _Flag(options.Criterion, None, "How splits are scored.",
                           "by algorithm; squared-error for regression"),
        "max_depth": _Flag(int, "N", "The root has depth 0.", "none; 30 for cart"),
        "max_leaves": _Flag(int, "N", "Keep the splits that gain most, and prune no further."),
        "min_samples_split": _Flag(int, "N", "Least rows in a node that splits.", "2; 20 for cart"),
        "min_samples_leaf": _Flag(int, "N", "Least rows in a leaf.",
                                  "1; 5 for regression; 2 for c45; 7 for cart"),
        "bins": _Flag(int, "N", "Bins in a numeric column, for id3, c45 or cart.", "10 for id3"),
        "class_weight": _Flag(str, "balanced|A=1,B=5", "Weigh the classes."),
        "attribute_costs": _Flag(str, "A=1,B=5", "Divide each column's gain by its cost.", "1"),
    },
    "Stopping and pruning": {
        "prune": _Flag(options.Pruning, None, "The method.",
                       "mdl; likelihood for regression or --positive; none for id3; "
                       "pessimistic for c45; cost-complexity for cart"),
        "min_impurity_decrease": _Flag(float, "X", "Make no split that gains less."),
        "chi_square": _Flag(float, "P", "Make no split that is not significant at this level."),
        "confidence": _Flag(float, "CF", "Of the pessimistic estimate. Less prunes more.", "0.25"),
        "ccp_alpha": _Flag(float, "X", "Cost-complexity by impurity, as in scikit-learn."),
        "cp": _Flag(float, "X", "Cost-complexity by errors, as in rpart.", "0.01 for cart"),
        "folds": _Flag(int, "K", "For cost-complexity by cross-validation.", "10"),
        "seed": _Flag(int, "N", "Draw the folds, or a forest.", "row number mod K; 0"),
        "one_se": _Flag(bool, None, "Take the smallest tree within a standard error of the best."),
        "validation": _Flag(list[str], "DATA", "Held-out rows to prune by."),
        "public_bound": _Flag(options.PublicBound, None, "PUBLIC's bound on a leaf's cost.", "v"),
        "rules": _Flag(bool, None, "Turn the tree into a rule set."),
    },
    "Forests": {
        "trees": _Flag(int, "N", "Grow a random forest of this many trees."),
        "max_features": _Flag(str, "sqrt|N|SHARE", "The columns that a node tries.",
                              "sqrt; a third for regression"),
        "min_weight_fraction_leaf": _Flag(float, "SHARE", "Least share of all weight in a leaf."),
    },
    "Large data and long runs": {
        "memory": _Flag(str, "SIZE", "For each rank, as in 500M.", "what the job has"),
        "scratch": _Flag(str, "DIR", "For what does not fit in memory.", "$TMPDIR"),
        "checkpoint": _Flag(str, "DIR", "Save the tree here as it grows, and resume from it."),
        "keep_state": _Flag(bool, None, "For boat: write MODEL.state, which update needs."),
    },
    "How files are written": {
        "delimiter": _Flag(str, "CHAR", "Between cells.", "the header's , ; | or tab"),
        "decimal": _Flag(str, ".|,", "Where 1,234 could be either."),
        "date_order": _Flag(options.DateOrder, None, "Where 01/02/03 is in doubt."),
        "skip_rows": _Flag(int, "N", "Lines to skip at the top."),
        "skip_footer": _Flag(int, "N", "Lines to skip at the end."),
        "no_header": _Flag(bool, None, "Number the columns from 1."),
        "na": _Flag(list[str], "TEXT", "A cell that means missing. Repeat it for more."),
        "encoding": _Flag(str, "NAME", "Of text files.", "utf-8"),
        "sheet": _Flag(str, "NAME", "Of a workbook."),
    },
}
# fmt: on
_SHORT = {"output": "-o", "ranks": "-n", "quiet": "-q"}

ALL = tuple(name for group in _GROUPS.values() for name in group)
# What sites can grow from sums, beside the algorithm.
OF_SITES_TREE = (
    "task", "positive", "weight", "exposure", *_GROUPS["Growing"], "prune", "min_impurity_decrease",
    "chi_square", "confidence", "ccp_alpha", "cp",
)  # fmt: skip
SitesAlgorithm = Annotated[
    Literal["auto", "id3"] | None,
    flag("The exact binary tree, or ID3.  [default: id3 over MPI; auto in an agreement]"),
]
READING = tuple(_GROUPS["How files are written"])


def shared(*names: str) -> Callable[[Command], Command]:
    """Give a command these flags, but for any that it has itself. It finds them with `given`."""

    def extend(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @functools.wraps(command)
        def extended(**values: Any) -> None:
            command(**{name: values[name] for name in own})

        added = (
            _parameter(name, each, title)
            for title, group in _GROUPS.items()
            for name, each in group.items()
            if name in names and name not in own
        )
        parameters = [*own.values(), *added]
        extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {each.name: each.annotation for each in parameters}
        return extended

    return extend


def given(context: Context, *names: str) -> dict[str, Any]:
    """Those of these flags that were given."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name in names and options.is_given(value)
    }


def _parameter(name: str, shape: _Flag, title: str) -> inspect.Parameter:
    spellings = filter(None, [_SHORT.get(name), flag_of(name)])
    text = shape.help + f"  [default: {shape.default}]" * bool(shape.default)
    option = flag(text, *spellings, metavar=shape.metavar, rich_help_panel=title)
    kind, default = (bool, False) if shape.kind is bool else (shape.kind | None, None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
