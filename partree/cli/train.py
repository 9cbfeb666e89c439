from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from partree.cli import flags
from partree.cli.console import DATA_HELP
from partree.cli.flags import flag
from partree.cli.results import outputs_of, write_results
from partree.cli.running import run_on_ranks
from partree.cli.settings import read_settings
from partree.options import Algorithm, Layout, Pruning, PublicBound

if TYPE_CHECKING:
    from collections.abc import Callable

    from partree.api.training import Progress
    from partree.comm.communicator import Communicator


@flags.with_reading_flags
def train(
    context: typer.Context,
    data: Annotated[list[str] | None, typer.Argument(metavar="DATA...", help=DATA_HELP)] = None,
    target: flags.Target = None,
    output: flags.Output = None,
    report: flags.Report = None,
    ranks: flags.Ranks = None,
    algorithm: Annotated[
        Algorithm | None, flag("How the tree is computed.  [default: auto]")
    ] = None,
    prune: Annotated[
        Pruning | None,
        flag("[default: mdl; none for id3; pessimistic for c45; cost-complexity for cart]"),
    ] = None,
    layout: Annotated[
        Layout | None, flag("How lists are dealt out.  [default: rows; auto chooses]")
    ] = None,
    criterion: flags.Criterion = None,
    bins: flags.Bins = None,
    max_depth: flags.MaxDepth = None,
    min_samples_split: flags.MinSamplesSplit = None,
    min_samples_leaf: flags.MinSamplesLeaf = None,
    min_impurity_decrease: flags.MinImpurityDecrease = None,
    chi_square: flags.ChiSquare = None,
    class_weight: flags.ClassWeight = None,
    attribute_costs: flags.AttributeCosts = None,
    confidence: flags.Confidence = None,
    ccp_alpha: flags.CcpAlpha = None,
    cp: flags.Cp = None,
    folds: Annotated[
        int | None, flag("For cost-complexity by cross-validation.  [default: 10]", metavar="K")
    ] = None,
    seed: flags.Seed = None,
    one_se: flags.OneSe = False,
    validation: flags.Validation = None,
    public_bound: Annotated[
        PublicBound | None, flag("For public: what a waiting leaf costs at least.  [default: v]")
    ] = None,
    rules: Annotated[bool, flag("Turn the tree into a rule set.", "--rules")] = False,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    memory: flags.Memory = None,
    scratch: flags.Scratch = None,
    checkpoint: Annotated[
        str | None, flag("Save the tree here as it grows, and resume from it.", metavar="DIR")
    ] = None,
    keep_state: Annotated[
        bool, flag("For boat: write MODEL.state, which update needs.", "--keep-state")
    ] = False,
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

    def work(comm: "Communicator", progress: "Progress") -> "Callable[[], None]":
        from partree.api.training import train_on

        return partial(write_results, train_on(comm, run.data, options, progress), run)

    inputs = [*run.data, *options.validation]
    outputs = outputs_of(run, options.keep_state)
    run_on_ranks(run, inputs, outputs, context.params["ranks"], work, options.max_depth)
