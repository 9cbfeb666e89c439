"""The flags that the training commands share. None means not given, so that a config may speak."""

import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from partree import options


def flag(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help_text, metavar=metavar, case_sensitive=False)


Target = Annotated[str | None, flag("The column to predict.", metavar="COLUMN")]
Output = Annotated[
    str | None, flag("The model.  [default: model.json]", "-o", "--output", metavar="FILE")
]
Report = Annotated[str | None, flag("Write times, bytes and memory as JSON.", metavar="FILE")]
Criterion = Annotated[
    options.Criterion | None, flag("How splits are scored.  [default: by algorithm]")
]
Bins = Annotated[int | None, flag("Bins in a numeric column.  [default: 10 for id3]", metavar="N")]
MaxDepth = Annotated[int | None, flag("The root has depth 0.", metavar="N")]
MinSamplesSplit = Annotated[
    int | None, flag("Least rows in a node that splits.  [default: 2; 20 for cart]", metavar="N")
]
MinSamplesLeaf = Annotated[
    int | None, flag("Least rows in a leaf.  [default: 1; 2 for c45; 7 for cart]", metavar="N")
]
MinImpurityDecrease = Annotated[
    float | None, flag("Make no split that gains less, as in scikit-learn.", metavar="X")
]
ChiSquare = Annotated[
    float | None, flag("Make no split that is not significant at this level.", metavar="P")
]
ClassWeight = Annotated[str | None, flag("Weigh the classes.", metavar="balanced|A=1,B=5")]
AttributeCosts = Annotated[
    str | None, flag("Divide each column's gain by its cost.  [default: 1]", metavar="A=1,B=5")
]
Confidence = Annotated[
    float | None,
    flag("Of the pessimistic estimate. Less prunes more.  [default: 0.25]", metavar="CF"),
]
CcpAlpha = Annotated[
    float | None, flag("Cost-complexity by impurity, as in scikit-learn.", metavar="X")
]
Cp = Annotated[
    float | None,
    flag("Cost-complexity by errors, as in rpart.  [default: 0.01 for cart]", metavar="X"),
]
OneSe = Annotated[
    bool, flag("Take the smallest tree within a standard error of the best.", "--one-se")
]
Validation = Annotated[
    list[str] | None, flag("Held-out rows, for reduced-error or cost-complexity.", metavar="DATA")
]
Categorical = Annotated[list[str] | None, flag("Columns whose numbers are codes.", metavar="A,B")]
Ignore = Annotated[list[str] | None, flag("Columns to leave out.", metavar="A,B")]
Ranks = Annotated[int | None, flag("Launch this many MPI ranks.", "-n", "--ranks", metavar="N")]
Memory = Annotated[
    str | None, flag("For each rank, as in 500M.  [default: what the job has]", metavar="SIZE")
]
Scratch = Annotated[
    str | None, flag("For what does not fit in memory.  [default: $TMPDIR]", metavar="DIR")
]
Query = Annotated[str | None, flag("For a database URI, in place of its #TABLE.", metavar="SQL")]
Timeout = Annotated[
    float | None, flag("How long a site may be silent.  [default: 600]", metavar="SECONDS")
]
Config = Annotated[
    Path | None, flag("Read these settings from TOML. Flags override it.", metavar="FILE")
]
Quiet = Annotated[bool, flag("Show no progress.", "-q", "--quiet")]
Seed = Annotated[int | None, flag("Draw the folds.  [default: row number mod K]", metavar="N")]
Json = Annotated[bool, flag("Print one JSON object.", "--json")]
Depth = Annotated[int | None, flag("Leave out the nodes below this depth.", metavar="N")]

Command = Callable[..., None]


def with_flags_of(
    lender: Command, leaving_out: Collection[str] = ()
) -> Callable[[Command], Command]:
    """Add another function's flags to a command, which finds their values in its context."""

    def extend(command: Command) -> Command:
        own, lent = (inspect.signature(each).parameters for each in (command, lender))

        @functools.wraps(command)
        def extended(**given: Any) -> None:
            command(**{name: given[name] for name in own})

        parameters = [*own.values(), *(lent[n] for n in lent if n not in (*own, *leaving_out))]
        extended.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        extended.__annotations__ = {each.name: each.annotation for each in parameters}
        return extended

    return extend


def _reading(
    delimiter: Annotated[
        str | None, flag("Between cells.  [default: the header's , ; | or tab]", metavar="CHAR")
    ] = None,
    decimal: Annotated[str | None, flag("Where 1,234 could be either.", metavar=".|,")] = None,
    date_order: Annotated[options.DateOrder | None, flag("Where 01/02/03 is in doubt.")] = None,
    skip_rows: Annotated[int | None, flag("Lines to skip at the top.", metavar="N")] = None,
    no_header: Annotated[bool, flag("Number the columns from 1.", "--no-header")] = False,
    na: Annotated[list[str] | None, flag("A cell that means missing.", metavar="TEXT")] = None,
    encoding: Annotated[
        str | None, flag("Of text files.  [default: utf-8]", metavar="NAME")
    ] = None,
    sheet: Annotated[str | None, flag("Of a workbook.", metavar="NAME")] = None,
) -> None:
    """The flags that say how files are written."""


with_reading_flags = with_flags_of(_reading)


def reading_of(context: Context) -> dict[str, Any]:
    return {name: context.params[name] for name in inspect.signature(_reading).parameters}
