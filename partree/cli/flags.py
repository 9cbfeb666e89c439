"""The flags that the training commands share. None means not given, so that a config may speak."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from partree import options


def flag(help_text: str, *names: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help_text, metavar=metavar, case_sensitive=False)


Target = Annotated[str | None, flag("The column to predict.", metavar="COLUMN")]
Output = Annotated[
    str | None, flag("The model.  [default: model.json]", "-o", "--output", metavar="FILE")
]
Report = Annotated[str | None, flag("Write times, bytes and memory as JSON.", metavar="FILE")]
Criterion = Annotated[
    options.Criterion | None, flag("How splits are scored.  [default: gini; entropy for id3]")
]
Bins = Annotated[int | None, flag("For id3: bins in a numeric column.  [default: 10]", metavar="N")]
MaxDepth = Annotated[int | None, flag("The root has depth 0.", metavar="N")]
MinSamplesSplit = Annotated[
    int | None, flag("Least rows in a node that splits.  [default: 2]", metavar="N")
]
MinSamplesLeaf = Annotated[int | None, flag("Least rows in a leaf.  [default: 1]", metavar="N")]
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
