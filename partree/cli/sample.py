from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from partree.cli import flags
from partree.cli.console import DataArgument, say
from partree.cli.results import describe_size
from partree.data.locations import with_query
from partree.options import Algorithm, parse_options


@flags.with_reading_flags
def sample(
    context: Context,
    data: DataArgument,
    target: Annotated[str, Option(metavar="COLUMN", help="The column that the guide predicts.")],
    size: Annotated[int, Option(min=1, metavar="M", help="The rows to draw.")],
    stratum_size: Annotated[
        int, Option(min=1, metavar="N", help="Leaves are merged until they have this many rows.")
    ],
    output: Annotated[
        Path | None,
        flags.flag("CSV or Parquet.  [default: standard output]", "-o", "--output", metavar="FILE"),
    ] = None,
    guide: Annotated[Algorithm, flags.flag("The algorithm of the guide tree.")] = "c45",
    bins: Annotated[
        int | None, flags.flag("Cut numeric columns into bins, for the guide.", metavar="N")
    ] = None,
    seed: Annotated[int, Option(min=0, metavar="N", help="The same seed draws the same rows.")] = 0,
    categorical: flags.Categorical = None,
    ignore: flags.Ignore = None,
    ranks: flags.Ranks = None,
    query: flags.Query = None,
) -> None:
    """Draw a sample that is stratified by the leaves of a tree. Rows are copied whole."""
    from partree.api import sampling
    from partree.api.entry import train
    from partree.data.files import local_files
    from partree.data.writing import check_table_path

    data = with_query(data, query)
    check_table_path(output, local_files(data))
    columns: Any = {"categorical": categorical, "ignore": ignore} | flags.reading_of(context)
    options = parse_options({"target": target} | columns)
    sources = sampling.check_copying(data, options, output)
    model = train(data, target, ranks=ranks, algorithm=guide, bins=bins, **columns)
    strata = sampling.find_strata(model, data, stratum_size)
    sampling.copy_rows(sources, sampling.draw(strata, size, seed), output, not options.no_header)
    say(f"guide: {describe_size(model)}\ndrew {size:,} rows from {strata.max() + 1:,} strata")
