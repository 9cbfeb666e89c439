from typing import Annotated

import typer

from partree.cli import flags
from partree.cli.console import DATA_HELP, relaunch
from partree.cli.flags import flag
from partree.cli.results import check_outputs, write_results
from partree.cli.settings import Run, read_settings
from partree.comm.environment import launched_as
from partree.data.locations import refuse_passwords
from partree.errors import InputError
from partree.options import Algorithm, Layout, Options, Pruning


def train(
    context: typer.Context,
    data: Annotated[list[str] | None, typer.Argument(metavar="DATA...", help=DATA_HELP)] = None,
    target: flags.Target = None,
    output: flags.Output = None,
    report: flags.Report = None,
    ranks: Annotated[
        int | None, flag("Launch this many MPI ranks.", "-n", "--ranks", metavar="N")
    ] = None,
    algorithm: Annotated[
        Algorithm | None, flag("How the tree is computed.  [default: auto]")
    ] = None,
    prune: Annotated[
        Pruning | None, flag("mdl is SLIQ's hybrid.  [default: mdl; none for id3]")
    ] = None,
    layout: Annotated[
        Layout | None, flag("How lists are dealt out.  [default: rows; auto chooses]")
    ] = None,
    criterion: flags.Criterion = None,
    bins: flags.Bins = None,
    max_depth: flags.MaxDepth = None,
    min_samples_split: flags.MinSamplesSplit = None,
    min_samples_leaf: flags.MinSamplesLeaf = None,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    query: flags.Query = None,
    config: flags.Config = None,
    quiet: flags.Quiet = False,
) -> None:
    """Train a tree, on one process or on many ranks.

    \b
        partree train data.csv --target class -o model.json -n 4
        mpirun -n 4 partree train data.csv --target class -o model.json
    """
    run, options = read_settings(context)
    if launched_as() is None and run.ranks and run.ranks > 1:
        refuse_passwords(run.data)
        relaunch(run.ranks)
    _train_here(run, options, context.params["ranks"])


def _train_here(run: Run, options: Options, wanted_ranks: int | None) -> None:
    from partree.comm.world import join_world

    comm = join_world()
    with comm.aborting_on_failure():
        from partree.api.training import train_on
        from partree.cli.progress import ConsoleProgress
        from partree.data.files import local_files

        with comm.sharing_input_errors():
            if wanted_ranks not in (None, comm.size):
                raise InputError(
                    f"-n {wanted_ranks} was given under a launcher that started {comm.size}. Leave "
                    "out -n, and give the number to the launcher: srun -n, or mpirun -n"
                )
            if comm.rank == 0:
                check_outputs(run, local_files(run.data))
        with ConsoleProgress(options.max_depth, run.quiet) as progress:
            model = train_on(comm, run.data, options, progress)
    if comm.rank == 0:
        write_results(model, run)
