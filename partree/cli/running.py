"""Run a command: on this process, under a launcher, or on ranks that it launches."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from partree.cli import flags
from partree.cli.console import say
from partree.cli.settings import Run
from partree.comm.environment import launched_as
from partree.data.readers.locations import refuse_passwords
from partree.errors import STOPPED, InputError
from partree.outputs import check_writable
from partree.startup import skip_unused_imports

if TYPE_CHECKING:
    from partree.api.progress import Progress
    from partree.comm.communicator import Communicator

Finish = Callable[[], None]  # what rank 0 does last, once no other rank waits for it
Ranks = Annotated[
    int | None, flags.flag("Share the rows among MPI ranks.", "-n", "--ranks", metavar="N", min=1)
]


def relaunch(ranks: int, threads: int = 1) -> NoReturn:
    """Run this same command line on new ranks, and exit with their status.

    Each rank sees that it is under a launcher, and so does the work.
    """
    from partree.comm.launching.launcher import run_ranks_aloud

    status = run_ranks_aloud(ranks, ["-m", "partree", *sys.argv[1:]], threads)
    raise typer.Exit(status if status >= 0 else 128 - status)  # as a shell reports a signal


def run_on_ranks(
    run: Run,
    inputs: list[str],
    outputs: list[Path],
    wanted_ranks: int | None,
    work: Callable[["Communicator", "Progress"], Finish],
    max_depth: int | None,
    threads: int = 1,
) -> None:
    """Call `run_collectively` for a command that trains, with its progress and any trace.

    `wanted_ranks` is the flag -n alone. `run.ranks` may come from a config, which a launcher
    overrides. `max_depth` is for the progress bar.
    """

    def work_aloud(comm: "Communicator") -> Finish:
        from partree.cli.progress import ConsoleProgress
        from partree.comm.traces import tracing, write_trace

        with (
            tracing(comm, bool(traced)) as traces,
            ConsoleProgress(max_depth, run.quiet) as progress,
        ):
            finish = work(comm, progress)

        def finish_with_trace() -> None:
            finish()
            for path, trace in zip(traced, traces, strict=True):
                write_trace(path, trace)

        return finish_with_trace

    traced = [Path(run.trace)] if run.trace else []
    outputs = outputs + traced
    run_collectively(work_aloud, run.ranks, wanted_ranks, inputs, outputs, threads, run.timeout)


def run_collectively(
    work: Callable[["Communicator"], Finish],
    ranks: int | None,
    wanted_ranks: int | None,
    inputs: list[str],
    outputs: list[Path],
    threads: int,
    timeout: float | None = None,
) -> None:
    """Call `work` on every rank, and then on rank 0 the function that it returns.

    Args:
        ranks: The ranks to launch, unless a launcher has already started this process.
        wanted_ranks: The flag -n, if it was given. A launcher's ranks must be as many.
        inputs: The names of the data, which no output may replace.
        outputs: The files that rank 0 will write. They are checked before the work.
    """
    if launched_as() is None and ranks and ranks > 1:
        refuse_passwords(inputs)
        relaunch(ranks, threads)
    try:
        from partree.comm.world import join_world

        comm = join_world(timeout)
        with comm.aborting_on_failure():
            skip_unused_imports()
            from partree.data.readers.files import local_files

            with comm.sharing_input_errors():
                if wanted_ranks not in (None, comm.size):
                    raise InputError(
                        f"-n {wanted_ranks} was given under a launcher that started {comm.size}. "
                        "Leave out -n, and give the number to the launcher: srun -n, or mpirun -n"
                    )
                if comm.rank == 0:
                    files = [file for name in inputs for file in local_files([name])]
                    for output in outputs:
                        check_writable(output, files)
            finish = work(comm)
    except KeyboardInterrupt:
        say(f"partree: {STOPPED}")
        raise typer.Exit(130) from None
    if comm.rank == 0:
        finish()
