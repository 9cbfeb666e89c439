"""Load a run's kernels before its fit, so that no time that is reported includes compiling."""

from collections.abc import Callable

from partree.kernels import jit
from partree.options import Options
from partree.pruning.methods import kernels_for_pruning
from partree.strategies import algorithm_for


def kernels_for(options: Options, ranks: int, on_disk: bool) -> tuple[str, ...]:
    modules, is_saved = (
        algorithm_for(options).kernels,
        bool(options.checkpoint or options.keep_state),
    )
    modules += ("routing",) * (on_disk or is_saved) + ("fingerprint",) * is_saved
    return modules + kernels_for_pruning(options)


def load_kernels(
    options: Options, ranks: int, on_disk: bool, on_compile: Callable[[], None]
) -> None:
    jit.load(kernels_for(options, ranks, on_disk), on_compile)
