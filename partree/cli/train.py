"""`partree train`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from partree.cli import flags
from partree.cli.results import outputs_of, write_results
from partree.cli.running import Finish, run_on_ranks
from partree.cli.settings import read_settings
from partree.outputs import refuse_sharing

if TYPE_CHECKING:
    from partree.api.progress import Progress
    from partree.comm.communicator import Communicator


@flags.shared(*flags.ALL)
def train(context: typer.Context, data: flags.DataOrConfig = None) -> None:
    """Train a tree, on one process or on many ranks.

    Examples:
      partree train loans.csv --target class
      partree train loans.parquet --target class --max-depth 8 -n 4 -o model.json
      mpirun -n 4 partree train loans.parquet --target class --algorithm sprint --report run.json
    """
    run, options = read_settings(context)

    def work(comm: "Communicator", progress: "Progress") -> Finish:
        from partree.api.checkpoints import checkpoint_path
        from partree.api.training import train_on
        from partree.data.given import Paths

        with comm.sharing_input_errors():
            others = [checkpoint_path(options)] if options.checkpoint else []
            refuse_sharing(outputs + others + ([Path(run.trace)] if run.trace else []))
        return partial(write_results, train_on(comm, Paths(run.data), options, progress), run)

    inputs = [*run.data, *options.validation]
    outputs = outputs_of(run, options.keep_state)
    ranks = context.params["ranks"]
    run_on_ranks(run, inputs, outputs, ranks, work, options.max_depth, options.wanted_threads)
