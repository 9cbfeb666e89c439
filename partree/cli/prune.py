from pathlib import Path
from typing import Annotated

import typer

from partree.cli import flags
from partree.cli.console import ModelArgument
from partree.cli.results import describe_size
from partree.options import Pruning
from partree.outputs import check_writable


@flags.with_reading_flags
def prune(
    context: typer.Context,
    model: ModelArgument,
    output: Annotated[Path, flags.flag("The pruned model.", "-o", "--output", metavar="FILE")],
    prune: Annotated[Pruning | None, flags.flag("The method. public needs training again.")] = None,
    confidence: flags.Confidence = None,
    ccp_alpha: flags.CcpAlpha = None,
    cp: flags.Cp = None,
    one_se: flags.OneSe = False,
    validation: flags.Validation = None,
    chi_square: flags.ChiSquare = None,
    min_impurity_decrease: flags.MinImpurityDecrease = None,
) -> None:
    """Prune a saved tree, without training again.

    \b
        partree train data.csv --target class --prune none -o full.json
        partree prune full.json --cp 0.01 -o small.json
    """
    from partree.api.model import load
    from partree.data.files import local_files

    check_writable(output, local_files(validation) if validation else ())
    settings = {k: v for k, v in context.params.items() if k not in ("model", "output") and v != ()}
    pruned = load(model).prune(**settings)
    pruned.save(output)
    print(f"{output}: {describe_size(pruned)}\nhash {pruned.hash}")
