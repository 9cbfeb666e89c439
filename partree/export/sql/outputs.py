"""The columns that the SELECT adds, each as a constant for every leaf.

"Leaf" here is any outcome of logic.py: the node or the rule at which a row ends.
"""

from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from partree.data.schema import Target
from partree.export.added_columns import LEAF, PREDICTION, share_columns
from partree.export.logic import Logic
from partree.export.settings import ExportSettings
from partree.export.sql.literals import case, name
from partree.tree.tree import Tree, shares_of

TreeCase = Callable[[dict[int, str]], str]  # makes the tree's CASE, from a constant for each leaf

_LEAVES_IN_ONE_CASE = 32


class Output(NamedTuple):
    """One added column: the leaf, the prediction, or a class's share."""

    name: str  # as SQL writes it
    constants: dict[int, str]  # by leaf, in ascending order
    is_double: bool = False

    def typed(self, expression: str) -> str:
        """Cast an expression if it is a double, since PostgreSQL would make it a decimal."""
        return f"CAST({expression} AS DOUBLE PRECISION)" if self.is_double else expression

    def looked_up(self, leaf: str) -> str:
        """Return the SQL for this column's value, given the SQL for the leaf's number."""
        if self.name == LEAF:
            return leaf
        ((commonest, _),) = Counter(self.constants.values()).most_common(1)
        others = [pair for pair in self.constants.items() if pair[1] != commonest]
        return self.typed(_search(leaf, others, commonest))


def outputs_of(
    tree: Tree,
    target: Target,
    logic: Logic,
    settings: ExportSettings,
    constant: Callable[[object], str],
) -> list[Output]:
    """Return the columns that the settings ask for. `constant` writes a value in the dialect."""
    leaves, written = sorted(logic.choice.outcomes()), cache(constant)
    outputs = [Output(LEAF, {leaf: str(leaf) for leaf in leaves})] if settings.leaf else []
    predictions = map(written, logic.predictions.take(leaves).to_pylist())
    outputs.append(
        Output(PREDICTION, dict(zip(leaves, predictions, strict=True)), bool(tree.numbers))
    )
    if columns := share_columns(tree, target, settings.proba):
        shares = shares_of(logic.counts[leaves])
        for column, label in columns.items():
            own = map(constant, shares[:, label].tolist())
            outputs.append(Output(name(column), dict(zip(leaves, own, strict=True)), True))
    return outputs


def case_for_each(outputs: list[Output], tree: TreeCase) -> str:
    """Write a SELECT's list in which each output has its own copy of the tree's CASE."""
    return ",\n".join(f"{each.typed(tree(each.constants))} AS {each.name}" for each in outputs)


def lookup_for_each(outputs: list[Output], leaf: str) -> str:
    """Write a SELECT's list in which each output is looked up by the leaf's number."""
    return ",\n".join(f"  {each.looked_up(leaf)} AS {each.name}" for each in outputs)


def leaf_case(outputs: list[Output], tree: TreeCase) -> str:
    """Write the tree's CASE so that it gives the leaf's number."""
    return tree({leaf: str(leaf) for leaf in outputs[0].constants})


def _search(leaf: str, pairs: list[tuple[int, str]], otherwise: str) -> str:
    """Write a binary search for a leaf's value, since a CASE tries its branches in turn."""
    if len(pairs) <= _LEAVES_IN_ONE_CASE:
        return case([(str(number), value) for number, value in pairs], otherwise, of=leaf)
    half = len(pairs) // 2
    low, high = (_search(leaf, part, otherwise) for part in (pairs[:half], pairs[half:]))
    return case([(f"{leaf} < {pairs[half][0]}", low)], high)
