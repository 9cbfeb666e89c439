from typing import Annotated

from partree.cli import flags
from partree.cli.console import ModelArgument, print_columns


def show(
    model: ModelArgument,
    depth: flags.Depth = None,
    importance: Annotated[
        bool, flags.flag("Rank the columns by the impurity that they remove.", "--importance")
    ] = False,
) -> None:
    """Print a model's tree, with each node's class, rows and class shares."""
    from partree.api.model import load
    from partree.export.conditions import quoted

    loaded = load(model)
    if importance:
        ranked = sorted(loaded.importances.items(), key=lambda item: -item[1])
        print_columns([[quoted(name), f"{share:.1%}"] for name, share in ranked], "<>")
    else:
        print(loaded.export("text", depth=depth), end="")
