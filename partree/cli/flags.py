"""The flags that commands share, in the groups that --help shows.

A flag has the name of its option. None has a default here: a flag that is not given is left out, so
that a config file or the algorithm can set it. The defaults in this file are only text for --help.
"""

import functools
import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from typer import Argument, Context, Option

from partree import options
from partree.options import flag_of

Command = Callable[..., None]

DATA_HELP = "CSV, Parquet, Excel or ARFF files, a folder, a quoted glob, or a database URI."
Data = Annotated[list[str], Argument(metavar="DATA...", help=DATA_HELP)]
DataOrConfig = Annotated[list[str] | None, Argument(metavar="DATA...", help=DATA_HELP)]
Model = Annotated[Path, Argument(metavar="MODEL", help="A file that train wrote.")]


def flag(help_text: str, *names: str, metavar: str | None = None, **settings: Any) -> Any:
    """Return a typer option, whose choices may be typed in any case."""
    return Option(*names, help=help_text, metavar=metavar, case_sensitive=False, **settings)


def one_of(choices: Iterable[str]) -> str:
    """List a flag's choices in its help, where they are too many to stand beside its name."""
    return f"One of: {', '.join(choices)}."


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
    kind: Any  # the type of its value
    metavar: str | None  # if a flag with choices has one, its help lists them
    help: str
    default: str | None = None  # in words
    unlisted: tuple[str, ...] = ()  # choices that are parsed, only to be refused with a reason


# fmt: off
_GROUPS = {
    "What to predict": {
        "target": _Flag(str, "COLUMN", "The column to predict."),
        "task": _Flag(options.TaskName, "TASK", "Predict a class or a number.", "classification"),
        "positive": _Flag(str, "CLASS", "Grow a tree that scores this class's risk."),
        "weight": _Flag(str, "COLUMN", "Weigh each row by this column."),
        "exposure": _Flag(str, "COLUMN", "Predict a rate: events per unit of this column."),
    },
    "Columns and rows": {
        "categorical": _Flag(list[str], "A,B", "Treat these columns' numbers as categories."),
        "ignore": _Flag(list[str], "A,B", "Leave these columns out."),
        "parse": _Flag(list[str], "A,B", "Read text as numbers or times, even with % or $."),
        "query": _Flag(str, "SQL", "Query a database URI that has no #TABLE."),
    },
    "Output and settings": {
        "output": _Flag(str, "FILE", "Write the model here.", "model.json"),
        "report": _Flag(str, "FILE", "Write times, bytes and memory as JSON."),
        "trace": _Flag(str, "FILE", "Write each rank's timeline, for Perfetto."),
        "config": _Flag(Path, "FILE", "Read settings from TOML. Flags override them."),
        "quiet": _Flag(bool, None, "Show no progress."),
    },
    "Algorithm and ranks": {
        "algorithm": _Flag(options.AlgorithmChoice, "NAME", "How the tree is computed.", "auto"),
        "ranks": _Flag(int, "N", "Launch this many MPI ranks."),
        "threads": _Flag(int, "N", "Threads in each rank. -1 is its share of cores.", "1"),
        "local_files": _Flag(bool, None, "Each host has its own rows at these paths."),
        "timeout": _Flag(float, "SECONDS", "End the job if one MPI call waits this long."),
        "layout": _Flag(options.Layout, None, "How ranks share the attribute lists.",
                        "rows; auto chooses"),
    },
    "Growing": {
        "criterion": _Flag(options.Criterion, "NAME", "How splits are scored.",
                           "by algorithm; squared-error for regression"),
        "max_depth": _Flag(int, "N", "Stop at this depth. The root has 0.", "none; 30 for cart"),
        "max_leaves": _Flag(int, "N", "Keep the splits that gain most, and do not prune."),
        "min_samples_split": _Flag(int, "N", "Least rows in a node that splits.", "2; 20 for cart"),
        "min_samples_leaf": _Flag(int, "N", "Least rows in a leaf.",
                                  "1; 5 for regression; 2 for c45; 7 for cart"),
        "bins": _Flag(int, "N", "Bins in a numeric column, for id3, c45 or cart.", "10 for id3"),
        "class_weight": _Flag(str, "balanced|A=1,B=5", "Weigh the classes."),
        "attribute_costs": _Flag(str, "A=1,B=5", "Divide each column's gain by its cost.", "1"),
    },
    "Stopping and pruning": {
        "prune": _Flag(options.Pruning, "METHOD", "How to prune.",
                       "mdl; likelihood for regression or --positive; none for id3; "
                       "pessimistic for c45; cost-complexity for cart"),
        "min_impurity_decrease": _Flag(float, "X", "Make no split that gains less."),
        "chi_square": _Flag(float, "P", "Make only splits significant at this level."),
        "confidence": _Flag(float, "CF", "For pessimistic pruning. Less prunes more.", "0.25"),
        "ccp_alpha": _Flag(float, "X", "Cost-complexity by impurity, as in scikit-learn."),
        "cp": _Flag(float, "X", "Cost-complexity by errors, as in rpart.", "0.01 for cart"),
        "folds": _Flag(int, "K", "Cross-validate cost-complexity in K folds.", "10"),
        "seed": _Flag(int, "N", "Seed the folds, or a forest.",
                      "folds by row number mod K; 0 for a forest"),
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
        "memory": _Flag(str, "SIZE", "Memory for each rank, as in 500M.", "what the job has"),
        "scratch": _Flag(str, "DIR", "Put here what does not fit in memory.", "$TMPDIR"),
        "checkpoint": _Flag(str, "DIR", "Save the growing tree here, and resume from it."),
        "keep_state": _Flag(bool, None, "For boat: write MODEL.state, which update needs."),
    },
    "Reading files": {
        "delimiter": _Flag(str, "CHAR", "The mark between cells.", "the header's , ; | or tab"),
        "decimal": _Flag(str, ".|,", "The decimal mark, where 1,234 is in doubt."),
        "date_order": _Flag(options.DateOrder, "ORDER", "The order, where 01/02/03 is in doubt."),
        "skip_rows": _Flag(int, "N", "Lines to skip at the top."),
        "skip_footer": _Flag(int, "N", "Lines to skip at the end."),
        "no_header": _Flag(bool, None, "Number the columns from 1."),
        "na": _Flag(list[str], "TEXT", "A cell that means missing. Repeat it for more."),
        "encoding": _Flag(str, "NAME", "The encoding of text files.", "utf-8"),
        "sheet": _Flag(str, "NAME", "The sheet of a workbook."),
    },
}
# fmt: on
_SHORT = {"output": "-o", "ranks": "-n", "quiet": "-q"}

_BY_NAME = {name: each for group in _GROUPS.values() for name, each in group.items()}
ALL = tuple(_BY_NAME)
READING = tuple(_GROUPS["Reading files"])
READING_FOR_A_MODEL = (*READING, "parse")  # for a command that gives rows to a trained model
# The options of a tree that a coordinator can grow from its sites' sums.
OF_SITES_TREE = (
    "algorithm", "task", "positive", "weight", "exposure", *_GROUPS["Growing"], "prune",
    "min_impurity_decrease", "chi_square", "confidence", "ccp_alpha", "cp",
)  # fmt: skip
# Sites have fewer algorithms and ways to prune, so their commands describe these flags otherwise.
AT_SITES = {
    "algorithm": _Flag(Literal["auto", "id3"], None, "The exact binary tree, or ID3.", "id3"),
    "max_depth": _BY_NAME["max_depth"]._replace(default="none"),
    "min_samples_split": _BY_NAME["min_samples_split"]._replace(default="2"),
    "min_samples_leaf": _BY_NAME["min_samples_leaf"]._replace(default="1; 5 for regression"),
    "bins": _Flag(int, "N", "Bins in a numeric column, for id3.", "10"),
    "prune": _BY_NAME["prune"]._replace(
        help="How to prune. cost-complexity needs --cp or --ccp-alpha.",
        default="mdl; likelihood for regression or --positive; none for id3",
        unlisted=("public", "reduced-error"),
    ),
    "cp": _BY_NAME["cp"]._replace(default=None),
}
IN_AN_AGREEMENT = AT_SITES | {
    "algorithm": AT_SITES["algorithm"]._replace(default="auto"),
    "max_depth": AT_SITES["max_depth"]._replace(default="6"),
}


def shared(
    *names: str, described: Mapping[str, _Flag] | None = None
) -> Callable[[Command], Command]:
    """Return a decorator that adds these flags to a command, except those that it declares itself.

    The command does not get them as arguments: it reads them with `given`. The flags in `described`
    take the place of the usual ones of those names.
    """

    def extend(command: Command) -> Command:
        own = inspect.signature(command).parameters

        @functools.wraps(command)
        def extended(**values: Any) -> None:
            command(**{name: values[name] for name in own})

        added = (
            _parameter(name, (described or {}).get(name, each), title)
            for title, group in _GROUPS.items()
            for name, each in group.items()
            if name in names and name not in own
        )
        parameters = [*own.values(), *added]
        # Typer builds a command's flags from its signature and annotations.
        extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {each.name: each.annotation for each in parameters}
        return extended

    return extend


def given(context: Context, *names: str) -> dict[str, Any]:
    """Return the values of those of these flags that are on the command line."""
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name in names and options.is_given(value)
    }


def _parameter(name: str, shape: _Flag, title: str) -> inspect.Parameter:
    """Return the function parameter from which typer makes this flag, in the group `title`."""
    spellings = filter(None, [_SHORT.get(name), flag_of(name)])
    text = shape.help
    if shape.metavar and get_origin(shape.kind) is Literal:
        text += " " + one_of(each for each in get_args(shape.kind) if each not in shape.unlisted)
    if shape.default:
        text += f"  [default: {shape.default}]"
    option = flag(text, *spellings, metavar=shape.metavar, rich_help_panel=title)
    kind, default = (bool, False) if shape.kind is bool else (shape.kind | None, None)
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, option]
    )
