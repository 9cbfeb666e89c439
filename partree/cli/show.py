"""`partree show`."""

import sys
from typing import Annotated

from partree.cli import flags
from partree.cli.console import print_columns


def show(
    model: flags.Model,
    depth: flags.Depth = None,
    importances: Annotated[
        bool, flags.flag("Rank the columns by the impurity that they remove.", "--importances")
    ] = False,
) -> None:
    """Print a model's tree, with each node's prediction, rows, and class shares or spread.

    A model that was trained with --positive shows that class's rate and lift.

    Examples:
      partree show model.json --depth 3
    """
    from partree.api.for_commands import export_in_pieces
    from partree.api.model import load
    from partree.export.conditions import quoted
    from partree.export.outline import percent
    from partree.export.settings import ExportSettings

    loaded = load(model)
    if importances:
        ranked = sorted(loaded.importances.items(), key=lambda item: -item[1])
        print_columns([[quoted(name), percent(share)] for name, share in ranked], "<>")
    else:
        lines = export_in_pieces(loaded, "text", ExportSettings(depth))
        sys.stdout.writelines(line.decode() for line in lines)
