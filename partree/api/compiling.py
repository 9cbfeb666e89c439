"""Load or compile a run's kernels, so that no time in its report includes compiling."""

from collections.abc import Callable

from partree.api import checkpoints, forest_training, learning
from partree.comm.communicator import Communicator
from partree.data.fingerprint import fingerprint
from partree.data.shard import Shard
from partree.kernels import jit
from partree.kernels.users import kernel_modules_used_by
from partree.options import Options
from partree.strategies import module_for


def prepare_kernels(
    options: Options, shard: Shard, comm: Communicator, on_compile: Callable[[], None]
) -> None:
    """Load the run's kernels now, or leave a lone process to load each at its first call.

    Loading on demand compiles only the kernels that are needed. But it would keep other ranks
    waiting, and in a trace it would pass for computing.
    """
    if comm.size == 1 and comm.meter.recording is None:
        jit.call_before_compiling(on_compile)
    else:
        load_kernels(options, shard.rounding is not None, on_compile)


def load_kernels(options: Options, has_sums: bool, on_compile: Callable[[], None]) -> None:
    """Load every kernel that a run with these options could call.

    `has_sums` adds those for weights or a numeric target. `on_compile` is called if any must be
    compiled.
    """
    grower = forest_training if options.trees else module_for(options)
    modules = kernel_modules_used_by(grower, learning, checkpoints, fingerprint)
    jit.load(modules, on_compile, has_sums or bool(options.trees))
