from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.console import say
from partree.cli.running import run_on_ranks
from partree.cli.scores import print_scores
from partree.cli.settings import read_settings
from partree.cli.train import train

if TYPE_CHECKING:
    from collections.abc import Callable

    from partree.api.training import Progress
    from partree.comm.communicator import Communicator


@flags.with_flags_of(train, leaving_out=("output", "report", "checkpoint", "keep_state"))
def cv(
    context: typer.Context,
    folds: Annotated[int, typer.Option(min=2, max=1000, metavar="K", help="How many.")] = 10,
    seed: flags.Seed = None,
    as_json: flags.Json = False,
) -> None:
    """Cross-validate: train on all folds but one in turn, and measure on that one.

    It takes the flags of train. A pruning method that has folds of its own uses 10.
    """
    for name in ("folds", "seed", "as_json"):
        context.params[name] = None
    run, options = read_settings(context, checkpoint=None, keep_state=None)

    def work(comm: "Communicator", progress: "Progress") -> "Callable[[], None]":
        from partree.api.cross_validation import cross_validate
        from partree.api.training import prepare

        loaded = prepare(comm, run.data, options, progress)
        result = cross_validate(comm, loaded, folds, seed, (lambda _: None) if run.quiet else say)
        return lambda: print_scores(result, as_json)

    run_on_ranks(run, [*run.data, *options.validation], [], context.params["ranks"], work, None)
