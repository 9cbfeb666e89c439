"""Load a run's kernels before its fit, so that no time that is reported includes compiling."""

from collections.abc import Callable

from partree.data.shard import Shard
from partree.kernels import jit
from partree.options import Options
from partree.pruning.methods import kernels_for_pruning
from partree.strategies import algorithm_for


def kernels_for(options: Options, shard: Shard | None = None) -> tuple[str, ...]:
    """Without a shard, all that any table could need."""
    if options.trees:
        return ("drawn.growing", "drawn.table", "draws", "sorting", "routing", "sums.words")
    algorithm, is_saved = algorithm_for(options), bool(options.checkpoint or options.keep_state)
    unused = algorithm.unused_kernels(shard) if shard else ()
    modules = tuple(module for module in algorithm.kernels if module not in unused)
    on_disk = shard.store.on_disk if shard else bool(options.memory)
    modules += ("routing",) * (on_disk or is_saved) + ("fingerprint",) * is_saved
    modules += ("sums.words",) * options.has_sums
    return modules + kernels_for_pruning(options)


def load_kernels(options: Options, shard: Shard | None, on_compile: Callable[[], None]) -> None:
    with_sums = shard.rounding is not None if shard else options.has_sums
    jit.load(kernels_for(options, shard), on_compile, with_sums or bool(options.trees))
