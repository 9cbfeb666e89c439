"""`partree update`."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.results import outputs_of, write_results
from partree.cli.running import Finish, run_on_ranks
from partree.cli.settings import Run, check_run
from partree.options import convert, parse_threads
from partree.outputs import claiming, refuse_overwriting, refuse_sharing, state_path

if TYPE_CHECKING:
    from partree.api.progress import Progress
    from partree.comm.communicator import Communicator


@flags.shared("report", "quiet", "ranks", "memory", "scratch", "threads")
def update(
    context: typer.Context,
    model: flags.Model,
    data: Annotated[
        list[str], typer.Argument(metavar="DATA...", help="CSV or Parquet files to add.")
    ],
    output: Annotated[
        str | None, flags.flag("The new model.  [default: MODEL]", "-o", "--output", metavar="FILE")
    ] = None,
) -> None:
    """Add rows to a model, and get the tree of a full retrain.

    Examples:
      partree train january.parquet --target class --algorithm boat --keep-state
      partree update model.json february.parquet
    """
    given = {"data": data, "output": output or str(model)}
    run = convert(given | flags.given(context, "report", "quiet", "ranks"), Run)
    check_run(run)
    threads = parse_threads(context.params["threads"])
    outputs = outputs_of(run, with_state=True)
    refuse_sharing(outputs)
    if run.report:
        refuse_overwriting(Path(run.report), [model, state_path(model)])

    def work(comm: "Communicator", progress: "Progress") -> Finish:
        from partree.api.updating import update_on
        from partree.data.given import Paths

        with comm.sharing_input_errors():
            if comm.rank == 0:  # of two updates at once, the later would drop the other's rows
                refusal = f"another job is updating {run.output}. Run this one after it"
                until_written.enter_context(claiming(Path(run.output), "update", refusal))
        settings = flags.given(context, "memory", "scratch", "threads")
        return partial(
            write_results, update_on(comm, model, Paths(data), settings, progress, outputs), run
        )

    with ExitStack() as until_written:
        run_on_ranks(run, data, outputs, run.ranks, work, max_depth=None, threads=threads)
