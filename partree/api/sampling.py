"""Tree-guided stratified sampling, after Zhao Guoqiang and Wang Huijin.

A *guide* tree parts the rows by leaf. Leaves are merged, in the order of their numbers, into
*strata* of some least size, and the sample is drawn from each stratum in proportion.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from partree.api.model import Model
from partree.data.dialect import dialect_of
from partree.data.given import Paths, open_sources
from partree.data.inference.categories import Codebook
from partree.data.new_rows.features import read_features
from partree.data.schema import match_names
from partree.data.source import Batch, Source
from partree.data.writers.tables import write_table
from partree.errors import InputError
from partree.options import Options
from partree.tree.prediction import Predictor

Strata = NDArray[np.int64]  # by row

NO_STRATUM = -1
_SALT = 2008  # so that a table drawn with the same seed does not bias its sample


def find_strata(guide: Model, sources: list[Source], stratum_size: int) -> Strata:
    """Return each row's stratum, or NO_STRATUM if it has no label. The last may be smaller."""
    tree, schema = guide._tree, guide._schema
    dialect = dialect_of(guide._options)
    predictor, classes, parts = Predictor(tree, schema), schema.target.classes, []
    batches = read_features(sources, schema, predictor.columns, dialect, with_labels=True)
    for values, labels, *_ in batches:
        assert labels is not None
        has_label = Codebook(classes).encode(labels) < len(classes)
        parts.append(np.where(has_label, predictor.nodes(values), len(tree)))
    nodes = np.concatenate(parts)
    stratum_of, stratum, rows = np.full(len(tree) + 1, NO_STRATUM), 0, 0
    for node, size in enumerate(np.bincount(nodes)[: len(tree)].tolist()):
        stratum_of[node], rows = stratum, rows + size
        if rows >= stratum_size:
            stratum, rows = stratum + 1, 0
    return np.asarray(stratum_of[nodes])


def draw(strata: Strata, size: int, seed: int) -> NDArray[np.bool_]:
    """Return a mask of `size` rows. Each stratum's quota is rounded by largest remainder."""
    rows = np.flatnonzero(strata != NO_STRATUM)
    if size > len(rows):
        raise InputError(f"--size is {size:,}, and the data has {len(rows):,} rows with a label")
    sizes = np.bincount(strata[rows])
    quotas, remainders = np.divmod(size * sizes, len(rows))
    quotas[np.argsort(-remainders, kind="stable")[: size - quotas.sum()]] += 1
    rows = np.random.default_rng([_SALT, seed]).permutation(rows)
    rows = rows[np.argsort(strata[rows], kind="stable")]
    places = np.arange(len(rows)) - np.repeat(sizes.cumsum() - sizes, sizes)
    chosen = np.zeros(len(strata), bool)
    chosen[rows[places < np.repeat(quotas, sizes)]] = True
    return chosen


def check_copying(data: Paths, options: Options, output: Path | None) -> list[Source]:
    """Open the data's sources, and refuse an output format that their rows cannot be copied to."""
    sources = open_sources(data, [options.target], dialect_of(options))
    if output and output.suffix.lower() == ".parquet" and any(each.is_text for each in sources):
        raise InputError(f"cells of text files are copied as text, so write a .csv, not {output}")
    return sources


def copy_rows(
    sources: list[Source],
    chosen: NDArray[np.bool_],
    output: Path | None,
    has_header: bool = True,
    raw_text: bool = True,
) -> None:
    """Write the `chosen` rows with all their columns, in the first source's order and types.

    Text is copied as it is unless `raw_text` is off, so that a tree can be trained on the copy.
    """
    first = sources[0]
    as_text = any(each.is_text for each in sources)
    schema = pa.schema(
        {n: pa.string() if as_text else _plain(first.type_of(n)) for n in first.columns}
    )

    def batches() -> Iterator[Batch]:
        start = 0
        for source in sources:
            names = match_names(first.columns, source.columns, source.name)
            for arrays in source.batches(names, 0, None):
                own, start = chosen[start : start + len(arrays[0])], start + len(arrays[0])
                try:
                    yield [a.cast(t).filter(own) for a, t in zip(arrays, schema.types, strict=True)]
                except pa.ArrowException as error:
                    raise InputError(f"cannot copy the rows of {source.name}: {error}") from None
        if start != len(chosen):
            raise InputError(
                f"the data changed while it was read: it had {len(chosen):,} rows, and then "
                f"{start:,}"
            )

    write_table(output, schema, batches(), has_header, raw_text)


def _plain(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind
