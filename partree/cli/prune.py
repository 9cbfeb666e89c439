"""`partree prune`."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from partree.cli import flags
from partree.options import Pruning
from partree.outputs import check_writable

_OPTIONS = (
    "confidence",
    "ccp_alpha",
    "cp",
    "one_se",
    "validation",
    "chi_square",
    "min_impurity_decrease",
    "max_leaves",
    *flags.READING_FOR_A_MODEL,
)
_METHOD_HELP = f"How to prune. public needs training again. {flags.one_of(get_args(Pruning))}"


@flags.shared(*_OPTIONS)
def prune(
    context: typer.Context,
    model: flags.Model,
    output: Annotated[Path, flags.flag("The pruned model.", "-o", "--output", metavar="FILE")],
    prune: Annotated[Pruning | None, flags.flag(_METHOD_HELP, metavar="METHOD")] = None,
) -> None:
    """Prune a saved tree, without training again.

    Examples:
      partree train loans.csv --target class --prune none -o full.json
      partree prune full.json --cp 0.01 -o small.json
    """
    from partree.api.for_commands import describe_size
    from partree.api.model import load
    from partree.data.readers.files import local_files

    settings = flags.given(context, "prune", *_OPTIONS)
    check_writable(output, local_files(settings["validation"]) if "validation" in settings else ())
    pruned = load(model).prune(**settings)
    pruned.save(output)
    print(f"{output}: {describe_size(pruned)}\nhash {pruned.hash}")
