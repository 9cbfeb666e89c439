"""`partree evaluate`."""

from functools import partial
from typing import TYPE_CHECKING

import typer

from partree.cli import flags
from partree.cli.running import Finish, Ranks, run_collectively
from partree.cli.scores import print_scores
from partree.data.readers.locations import with_query
from partree.options import parse_threads
from partree.startup import skip_unused_imports

if TYPE_CHECKING:
    from partree.comm.communicator import Communicator


@flags.shared("query", *flags.READING_FOR_A_MODEL)
def evaluate(
    context: typer.Context,
    model: flags.Model,
    data: flags.Data,
    as_json: flags.Json = False,
    threads: flags.Threads = 1,
    ranks: Ranks = None,
) -> None:
    """Measure a model on labelled rows.

    Examples:
      partree evaluate model.json test.csv
      partree evaluate model.json test.parquet -n 4
    """
    data = with_query(data, context.params["query"])
    reading, threads = flags.given(context, *flags.READING_FOR_A_MODEL), parse_threads(threads)
    if ranks is None:
        skip_unused_imports()
        from partree.api.model import load

        print_scores(load(model).evaluate(data, threads=threads, **reading), as_json)
        return

    def work(comm: "Communicator") -> Finish:
        from partree.api.for_commands import evaluate_on
        from partree.api.model import load
        from partree.data.given import Paths

        with comm.sharing_input_errors():
            loaded = load(model)
        result = evaluate_on(comm, loaded, Paths(data), reading, threads)
        return partial(print_scores, result, as_json)

    run_collectively(work, ranks, ranks, data, [], threads)
