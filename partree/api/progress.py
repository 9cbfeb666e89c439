"""The events of a training run, for a caller that shows its progress."""

from pathlib import Path
from typing import Any

from partree.data.shard import Shard
from partree.engine.task import Level
from partree.tree.tree import Tree


class Progress:
    """Receives the events of a run. This class ignores them, and the command line's prints them."""

    def compiling(self) -> None:
        """Called on each rank that finds kernels missing from the cache."""

    def loaded(self, shard: Shard) -> None:
        """Called once the rows are read."""

    def resuming(self, tree: Tree) -> None:
        """Called with the partial tree that a checkpoint holds."""

    def found_no_checkpoint(self, path: Path) -> None:
        """Called if the options name a checkpoint folder that holds no tree yet."""

    def level(self, level: Level) -> None:
        """Called for each level that is searched, and while subtrees are finished."""

    def resumed_trees(self, saved: int, wanted: int) -> None:
        """Called for a forest that has a checkpoint folder, even if that holds no tree."""

    def grew_trees(self, grown: int, wanted: int) -> None:
        """Called each time that a forest gains a tree."""

    def measured_fold(self, number: int, n_folds: int, measures: dict[str, Any]) -> None:
        """Called on rank 0, when a fold of a cross-validation has been measured."""
