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
    flag("For pessimistic and rules. Less prunes more.  [default: 0.25]", metavar="CF"),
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
