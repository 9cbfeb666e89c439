"""`partree predict`."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from partree.cli import flags
from partree.cli.running import Finish, Ranks, run_collectively
from partree.data.readers.locations import with_query
from partree.errors import InputError
from partree.options import parse_threads
from partree.startup import skip_unused_imports

if TYPE_CHECKING:
    from partree.comm.communicator import Communicator


@flags.shared("query", *flags.READING_FOR_A_MODEL)
def predict(
    context: Context,
    model: flags.Model,
    data: flags.Data,
    output: flags.Table = None,
    keep: Annotated[
        list[str] | None, flags.flag("Copy these columns, such as an id.", metavar="A,B")
    ] = None,
    leaf: Annotated[bool, Option("--leaf", help="Add the number of each row's leaf.")] = False,
    proba: Annotated[bool, Option("--proba", help="Add a column p_CLASS for each class.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add the tests behind each one.")] = False,
    raw_text: flags.RawText = False,
    threads: flags.Threads = 1,
    ranks: Ranks = None,
) -> None:
    """Write a prediction for each row, in order.

    A model that was trained with --positive CLASS also writes that class's risk, as p_CLASS.

    With -n, -o names a folder of parts: CSV, or Parquet if its name ends in .parquet. If it ends in
    .csv or .tsv, the parts are joined into that file.

    Examples:
      partree predict model.json new-loans.csv -o predictions.csv --proba
      partree predict model.json new-loans.csv --keep id --leaf
      partree predict model.json new-loans.csv -n 4 -o predictions
    """
    extras = flags.given(context, "leaf", "proba", "explain").keys()
    data = with_query(data, context.params["query"])
    reading, threads = flags.given(context, *flags.READING_FOR_A_MODEL), parse_threads(threads)
    settings = (extras, reading, raw_text, threads, keep or ())
    if ranks is None:
        skip_unused_imports()
        from partree.api.predictions import write_predictions
        from partree.data.given import Paths

        write_predictions(model, Paths(data), output, *settings)
        return
    if output is None:
        raise InputError(
            "-n needs -o, since ranks cannot keep their rows in order on standard output. Give -o "
            "a folder for their parts, or a .csv file"
        )

    def work(comm: "Communicator") -> Finish:
        from partree.api.predictions import write_predictions_on
        from partree.data.given import Paths

        write_predictions_on(comm, model, Paths(data), output, *settings)
        return lambda: None

    run_collectively(work, ranks, ranks, data, [], threads)
