from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.console import ModelArgument
from partree.cli.results import outputs_of, write_results
from partree.cli.running import run_on_ranks
from partree.cli.settings import Run, check_run
from partree.options import convert
from partree.outputs import refuse_overwriting, state_path

if TYPE_CHECKING:
    from collections.abc import Callable

    from partree.api.training import Progress
    from partree.comm.communicator import Communicator


def update(
    model: ModelArgument,
    data: Annotated[
        list[str], typer.Argument(metavar="NEW_DATA...", help="CSV or Parquet files to add.")
    ],
    output: Annotated[
        str | None, flags.flag("The new model.  [default: MODEL]", "-o", "--output", metavar="FILE")
    ] = None,
    report: flags.Report = None,
    ranks: flags.Ranks = None,
    memory: flags.Memory = None,
    scratch: flags.Scratch = None,
    quiet: flags.Quiet = False,
) -> None:
    """Add rows to a model, and get the tree of a full retrain.

    The model must be from: partree train --algorithm boat --keep-state
    """
    given = {"data": data, "output": output or str(model), "report": report, "ranks": ranks}
    run = convert(given | {"quiet": quiet}, Run)
    check_run(run)
    outputs = outputs_of(run, with_state=True)
    if report:
        refuse_overwriting(Path(report), [model, state_path(model)])

    def work(comm: "Communicator", progress: "Progress") -> "Callable[[], None]":
        from partree.api.updating import update_on

        settings = {"memory": memory, "scratch": scratch}
        return partial(
            write_results, update_on(comm, model, data, settings, progress, outputs), run
        )

    run_on_ranks(run, data, outputs, ranks, work, None)
