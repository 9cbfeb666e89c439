"""`partree cv`."""

from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.running import Finish, run_on_ranks
from partree.cli.scores import print_scores
from partree.cli.settings import read_settings
from partree.errors import InputError

if TYPE_CHECKING:
    from partree.api.progress import Progress
    from partree.comm.communicator import Communicator


_NOT_FOR_FOLDS = ("output", "report", "checkpoint", "keep_state")


@flags.shared(*set(flags.ALL).difference(_NOT_FOR_FOLDS))
def cv(
    context: typer.Context,
    data: flags.DataOrConfig = None,
    folds: Annotated[
        int, typer.Option(min=2, max=1000, metavar="K", help="The number of folds.")
    ] = 10,
    seed: Annotated[
        int | None,
        flags.flag(
            "Assign rows to folds at random, with this seed.  [default: row number mod K]",
            metavar="N",
        ),
    ] = None,
    stratify: Annotated[
        bool, flags.flag("Give every fold the same share of each class.", "--stratify")
    ] = False,
    group: Annotated[
        str | None,
        flags.flag(
            "Keep rows that share a value of COLUMN in one fold. The tree does not use it.",
            metavar="COLUMN",
        ),
    ] = None,
    time: Annotated[
        str | None,
        flags.flag(
            "Sort by COLUMN, and train for each fold only on earlier rows.", metavar="COLUMN"
        ),
    ] = None,
    as_json: flags.Json = False,
) -> None:
    """Cross-validate: train on all folds but one in turn, and measure on that one.

    It takes the flags of train, except those that save something. A pruning method that has folds
    of its own uses 10.

    Examples:
      partree cv loans.csv --target class --folds 5 --max-depth 6
      partree cv loans.csv --target class --positive B --stratify
    """
    ways = {"folds": folds, "seed": seed, "stratify": stratify, "group": group, "time": time}
    # `read_settings` takes every parameter for an option of training. So remove cv's own, and
    # clear folds and seed, which there are those of pruning.
    context.params |= dict.fromkeys(["folds", "seed"])
    for name in ("stratify", "group", "time", "as_json"):
        del context.params[name]
    run, options = read_settings(context, **dict.fromkeys(_NOT_FOR_FOLDS))
    if options.folds is not None or options.seed is not None:
        raise InputError("in a config, folds and seed are for pruning. Give cv its own as flags")

    def work(comm: "Communicator", progress: "Progress") -> Finish:
        from partree.api.folds.cross_validation import cross_validate
        from partree.api.folds.settings import parse_folding
        from partree.data.given import Paths

        result = cross_validate(comm, Paths(run.data), options, parse_folding(ways), progress)
        return lambda: print_scores(result, as_json)

    inputs = [*run.data, *options.validation]
    run_on_ranks(
        run,
        inputs,
        [],  # no output files
        context.params["ranks"],
        work,
        max_depth=None,  # only the display of levels needs it
        threads=options.wanted_threads,
    )
