"""`partree sample`."""

from typing import Annotated

from typer import Context, Option

from partree.cli import flags
from partree.cli.console import say
from partree.data.readers.locations import with_query
from partree.options import AlgorithmChoice, parse_options


@flags.shared("categorical", "ignore", "parse", "ranks", "query", *flags.READING)
def sample(
    context: Context,
    data: flags.Data,
    target: Annotated[str, Option(metavar="COLUMN", help="The column that the guide predicts.")],
    size: Annotated[int, Option(min=1, metavar="M", help="The rows to draw.")],
    stratum_size: Annotated[
        int, Option(min=1, metavar="N", help="Leaves are merged until they have this many rows.")
    ],
    output: flags.Table = None,
    guide: Annotated[AlgorithmChoice, flags.flag("The algorithm of the guide tree.")] = "c45",
    bins: Annotated[
        int | None, flags.flag("Cut numeric columns into bins, for the guide.", metavar="N")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed draws the same rows.")] = 0,
    raw_text: flags.RawText = False,
) -> None:
    """Draw a sample that is stratified by the leaves of a tree. Rows are copied whole.

    Examples:
      partree sample loans.csv --target class --size 1000 --stratum-size 5000 -o sample.csv
    """
    from partree.api import sampling
    from partree.api.entry import train
    from partree.api.for_commands import describe_size
    from partree.data.given import Paths
    from partree.data.readers.files import local_files
    from partree.data.readers.snapshots import one_snapshot
    from partree.data.writers.tables import check_table_path

    data = with_query(data, context.params["query"])
    check_table_path(output, local_files(data))
    columns = flags.given(context, "categorical", "ignore", "parse", *flags.READING)
    options = parse_options({"target": target} | columns)
    with one_snapshot():  # so that the rows that are copied are those that were drawn
        sources = sampling.check_copying(Paths(data), options, output)
        ranks = context.params["ranks"]
        model = train(data, target, ranks=ranks, algorithm=guide, bins=bins, **columns)
        strata = sampling.find_strata(model, sources, stratum_size)
        chosen = sampling.draw(strata, size, seed)
        sampling.copy_rows(
            sources, chosen, output, has_header=not options.no_header, raw_text=raw_text
        )
    say(f"guide: {describe_size(model)}\ndrew {size:,} rows from {strata.max() + 1:,} strata")
