"""A trained random forest."""

import hashlib
import operator
from collections.abc import Iterable
from functools import cached_property

import msgspec
from msgspec import UNSET

from partree.api.model import Model
from partree.errors import InputError
from partree.export.captions import counted
from partree.export.conditions import quoted
from partree.export.outline import percent
from partree.export.settings import ExportSettings
from partree.forests.drawn_columns import columns_tried
from partree.forests.forest_file import Stored, encode_forest
from partree.forests.voting import Voters
from partree.tree.digest import tree_hash
from partree.tree.tree import Tree

_COLUMNS_SHOWN = 20


class Forest(Model):
    """A model of many trees, from `partree.train(..., trees=N)`. It predicts their mean.

    `nodes` and `leaves` count those of all trees, and `apply` has a column for each tree.
    """

    def __init__(self, stored: Stored) -> None:
        self._hold(stored.trees, stored.schema, stored.options)
        self._losses = stored.permutation_losses

    @property
    def trees(self) -> int:
        return len(self._trees)

    @cached_property
    def hash(self) -> str:
        """SHA-256 of the trees' hashes, in order."""
        hashes = "".join(tree_hash(tree, self._schema) for tree in self._trees)
        return hashlib.sha256(hashes.encode()).hexdigest()

    @property
    def permutation_importances(self) -> dict[str, float]:
        """By column: how much shuffling it raises a tree's loss on the rows outside its sample."""
        return dict(zip(self.columns, self._losses, strict=True))

    def tree(self, number: int) -> Model:
        """Return one of the trees, numbered from 0, as a model of its own."""
        if not 0 <= (number := operator.index(number)) < self.trees:
            raise InputError(f"there is no tree {number}: the forest's are 0 to {self.trees - 1:,}")
        of_forests = dict.fromkeys(("trees", "max_features", "min_weight_fraction_leaf"), UNSET)
        options = msgspec.structs.replace(self._options, seed=None, **of_forests)
        return Model(self._trees[number], self._schema, options)

    def __str__(self) -> str:
        options, columns = self._options, len(self.columns)
        ranked = sorted(self.columns, key=self.permutation_importances.__getitem__, reverse=True)
        names = list(map(quoted, ranked[:_COLUMNS_SHOWN]))
        width = max(map(len, ["column", *names]))
        lines = [
            f"A forest for {quoted(self._schema.target.name)}: {self._size_in_words()}",
            f"Each node tried {columns_tried(options, columns):,} of the {columns:,} columns.",
            "",
            f"{'column':{width}}  loss if shuffled  share of impurity",
        ]
        for name, shown in zip(ranked, names, strict=False):
            loss, share = self.permutation_importances[name], percent(self.importances[name])
            lines.append(f"{shown:{width}}  {loss:16.4g}  {share:>17}")
        if more := columns - len(names):
            lines.append(f"and {more:,} more")
        return "\n".join(lines)

    @cached_property
    def _tree(self) -> Tree:
        """Raise. That is how a forest refuses each method of `Model` that needs a single tree."""
        raise InputError(
            "that needs one tree, and this model is a forest. To take a tree out, run partree "
            "export with --tree 0 -o tree.json, or call its tree(0)"
        )

    @cached_property
    def _predictor(self) -> Voters:
        return Voters(self._trees, self._schema)

    def _size_in_words(self) -> str:
        trees, nodes = counted(self.trees, "tree", "trees"), counted(self.nodes, "node", "nodes")
        return f"{trees}, {nodes}, depth up to {self.depth:,}"

    def _encoded(self) -> bytes:
        return encode_forest(Stored(self._trees, self._schema, self._options, self._losses))

    def _repr_svg_(self) -> None:
        return None

    def _exported(self, format: str, settings: ExportSettings) -> Iterable[bytes]:
        from partree.export.formats import check_for_forest

        check_for_forest(format, settings)
        return [f"{self}\n".encode()] if format == "text" else super()._exported(format, settings)
