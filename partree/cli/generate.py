"""`partree generate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from partree.cli import flags


def generate(
    context: typer.Context,
    output: Annotated[Path, Option("-o", "--output", metavar="FILE", help="CSV or Parquet.")],
    rows: Annotated[int, Option(metavar="N", help="How many rows.")],
    function: Annotated[int, Option(metavar="1..10", help="The rule that labels them.")] = 7,
    seed: Annotated[int, Option(metavar="N", help="Row i depends on this and on i alone.")] = 0,
    label_noise: Annotated[float, Option(metavar="F", help="The share of labels to flip.")] = 0.0,
    perturbation: Annotated[
        float, Option(metavar="F", help="Move values by up to half this share of their range.")
    ] = 0.0,
    extra_columns: Annotated[int, Option(metavar="N", help="Add columns of noise.")] = 0,
    raw_text: flags.RawText = False,
) -> None:
    """Write the synthetic data of the SLIQ and SPRINT papers.

    Examples:
      partree generate -o loans.parquet --rows 1000000 --label-noise 0.05
    """
    import pyarrow as pa

    from partree.data.agrawal import LABEL, Agrawal, Recipe
    from partree.data.writers.tables import check_table_path, write_table
    from partree.options import convert

    recipe = {k: v for k, v in context.params.items() if k not in ("output", "raw_text")}
    source = Agrawal(convert(recipe, Recipe))
    check_table_path(output)
    types = {name: source.type_of(name) for name in source.columns} | {LABEL: pa.string()}
    batches = source.batches(source.columns, 0, None)
    plain_labels = ([*batch[:-1], batch[-1].dictionary_decode()] for batch in batches)
    write_table(output, pa.schema(types), plain_labels, raw_text=raw_text)
