"""Training's progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import platform
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from partree.api.progress import Progress
from partree.cli.console import say
from partree.comm.environment import is_first_process
from partree.data.inference.spellings import PLAIN
from partree.data.schema import fold
from partree.data.shard import Shard
from partree.engine.task import Level
from partree.export.conditions import quoted
from partree.sizes import format_size
from partree.tree.tree import Tree

_NAMES_SHOWN = 15
_LEVELS_ALWAYS_LOGGED = 32  # deeper ones are logged once a second, as there may be thousands


class ConsoleProgress(Progress, ExitStack):
    """Prints a run's events. Use it in a `with`, which clears the terminal's bar at the end."""

    def __init__(self, max_depth: int | None, quiet: bool) -> None:
        super().__init__()
        self._max_depth = max_depth
        self._quiet = quiet
        self._rows = 0
        self._logged_at = 0.0
        self._bar: Any = None

    def compiling(self) -> None:
        from partree.kernels.jit import CACHE

        once = "once for this install"
        always = "on every run, until NUMBA_CACHE_DIR names a folder that can be written"
        if not self._quiet:
            say(f"compiling this algorithm's kernels, {once if CACHE.writable_folder else always}")

    def loaded(self, shard: Shard) -> None:
        self._rows = shard.total_rows
        if self._quiet:
            return
        schema, by_reading = shard.schema, defaultdict(list)
        for column in schema.columns:
            spelling = shard.spellings.get(fold(column.name), PLAIN.name)
            reading = column.kind if spelling == PLAIN.name else f"{column.kind} ({spelling})"
            by_reading[reading].append(column.name)
        target = quoted(schema.target.name)
        holds = (
            f"{schema.target.type}s" if schema.target.is_numeric else f"{shard.n_classes:,} classes"
        )
        say(f"read {self._rows:,} rows, with {holds} in {target}")
        for role in ("weight", "exposure"):
            if (name := getattr(schema.target, role)) is not None:
                by_reading[role].append(name)
        for reading, names in by_reading.items():
            more = f", and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            say(f"  {reading}: {', '.join(map(quoted, names[:_NAMES_SHOWN]))}{more}")
        if shard.store.on_disk:
            say(f"working on disk, with {format_size(shard.store.budget)} of memory for each rank")

    def resuming(self, tree: Tree) -> None:
        if not self._quiet:
            say(f"resuming from a checkpoint of {len(tree):,} nodes, depth {tree.depth}")

    def found_no_checkpoint(self, path: Path) -> None:
        if not self._quiet:  # with the host, since an earlier run's rank 0 may have had another
            say(f"found no checkpoint at {path} on {platform.node()}, so starting from the root")

    def level(self, level: Level) -> None:
        if self._quiet or not is_first_process():
            return
        nodes = f"{level.open_nodes:,} open {'node' if level.open_nodes == 1 else 'nodes'}"
        text = f"level {level.level}: {nodes}, {level.rows:,} rows"
        if level.level is None:
            text = f"finishing subtrees: {level.rows:,} rows left"
        is_early = level.level is not None and level.level < _LEVELS_ALWAYS_LOGGED
        if sys.stderr.isatty():
            by_depth = (level.level or 0) / self._max_depth if self._max_depth else 0
            self._show_bar(text, max(by_depth, 1 - level.rows / self._rows))
        elif is_early or time.monotonic() > self._logged_at + 1:
            self._logged_at = time.monotonic()
            say(text)

    def resumed_trees(self, saved: int, wanted: int) -> None:
        if not self._quiet and is_first_process():
            say(f"the checkpoint on {platform.node()} has {saved:,} of the {wanted:,} trees")

    def grew_trees(self, grown: int, wanted: int) -> None:
        if self._quiet or not is_first_process():
            return
        text = f"{grown:,} of {wanted:,} trees"
        if sys.stderr.isatty():
            self._show_bar(text, grown / wanted)
        elif grown == wanted or time.monotonic() > self._logged_at + 1:
            self._logged_at = time.monotonic()
            say(text)

    def measured_fold(self, number: int, n_folds: int, measures: dict[str, Any]) -> None:
        if "rmse" in measures:
            text = f"RMSE {measures['rmse']:.6g}"
        else:
            text = f"accuracy {measures['accuracy']:.2%}, log loss {measures['log_loss']:.4f}"
        if not self._quiet:
            say(f"fold {number} of {n_folds}: {text}, {measures['nodes']:,} nodes")

    def _show_bar(self, text: str, done: float) -> None:
        if self._bar is None:
            import rich.console
            import rich.progress

            bar = rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
            self._bar = self.enter_context(bar)
            self._bar.add_task(text, total=1)
        self._bar.update(self._bar.task_ids[0], description=text, completed=done)
