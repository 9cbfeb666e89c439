"""Load this rank's training rows: survey the columns, agree on a schema, and encode the rows.

The package's docstring lists the steps and their terms. The ranks agree through rank 0, in three
rounds: on the columns, their kinds, and their categories. These are also the handshake between a
coordinator and its sites, so a site's messages hold names and counts, but no number or date from a
row.
"""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from partree.comm.communicator import Communicator, Sizes, starts_of
from partree.data import limits
from partree.data.dialect import dialect_of
from partree.data.given import Data
from partree.data.inference.kinds import (
    Locator,
    Reading,
    holds_plain_numbers,
    in_source,
    infer_readings,
    refuse_unordered_times,
    settle,
)
from partree.data.inference.ordered import refuse_inexact_integers, refuse_merges
from partree.data.inference.survey import merge_surveys
from partree.data.loading.chunks import Chunks, Verdict
from partree.data.loading.encoding import Encoder, observations_in
from partree.data.loading.fold_columns import FoldColumn
from partree.data.loading.inventory import (
    AgreedSchema,
    Inventory,
    merge_inventories,
    take_inventory,
)
from partree.data.loading.locating import place_of_cell
from partree.data.loading.passes import ShareReader, Surveys
from partree.data.loading.shares import Share, open_share
from partree.data.loading.totals import warn_of_totals
from partree.data.pooling import RanksPool
from partree.data.readers.snapshots import one_snapshot
from partree.data.schema import Schema, fold
from partree.data.shard import Shard
from partree.data.targets.rounding import agree_on_rounding
from partree.options import Options
from partree.storage.budget import WITH_LISTS, MemoryNeeds
from partree.storage.store import Store
from partree.threads import Workers

WIDE_INTEGERS = "integers past 2^53"  # stands in `Shard.spellings` for a column that has them
_COPIES_OF_AMOUNTS = 3  # in records, and among the rows of subtrees
_FOLD_BYTES = 10  # a row's key in the fold column, and its fold


class ReadShare(NamedTuple):
    """This rank's rows before they are encoded."""

    schema: Schema
    chunks: Chunks
    agreed: AgreedSchema
    verdict: Verdict
    rows_by_rank: list[int]  # empty except on rank 0


@one_snapshot()
def read_share(data: Data, options: Options, comm: Communicator, store: Store) -> ReadShare:
    """Collective. Read this rank's rows and agree on the schema, but do not encode the rows."""
    return _read(open_share(data, options, comm), options, comm, store, WITH_LISTS, Workers())


def load_shard(
    data: Data,
    options: Options,
    comm: Communicator,
    store: Store,
    needs: MemoryNeeds = WITH_LISTS,
    workers: Workers | None = None,
    required: Collection[str] = (),
    fold_column: FoldColumn | None = None,
) -> Shard:
    """Collective. Read this rank's rows, agree on the schema, and encode the rows by it.

    `store` spills to disk if the rows and the algorithm's `needs` do not fit its budget on some
    rank. The columns that rank 0 names as `required` are attributes even if they only name the
    rows. Rank 0 gives the warnings.
    """
    with one_snapshot():
        share = open_share(data, options, comm, required, fold_column)
        read = _read(share, options, comm, store, needs, workers or Workers())
    del share  # its sources may hold whole tables
    schema, chunks, agreed, verdict, rows_by_rank = read
    if comm.site:  # which is not told how many rows the others have
        first_rows = np.array([0, sum(rows_by_rank) or chunks.rows])
        blocks = Encoder(schema, agreed.need_float64).blocks(chunks.batches, store)
        return Shard(schema, store, blocks, first_rows, 0)
    first_rows = comm.broadcast(starts_of(rows_by_rank))
    scan = partial(observations_in, chunks.batches, schema)
    warn_of_totals(scan(), schema.target, comm)
    rounding = agree_on_rounding(scan, schema.target, int(first_rows[-1]), RanksPool(comm))
    encoder = Encoder(schema, agreed.need_float64, rounding)
    store.required_later = needs.on_disk(first_rows)
    needed = _memory_needed(encoder, first_rows, options, needs)
    if fold_column:
        needed += _FOLD_BYTES * int(np.diff(first_rows).max())
    if comm.allreduce(np.array([store.on_disk or needed > store.budget], np.int32), "max")[0]:
        with comm.sharing_input_errors():
            store.spill()
    blocks = encoder.blocks(chunks.batches, store)
    used = [*(column.name for column in schema.columns), *schema.target.numeric_columns]
    spellings = {fold(name): verdict.readings[name].spelling for name in used}
    spellings |= dict.fromkeys(map(fold, agreed.have_wide_integers), WIDE_INTEGERS)
    return Shard(
        schema, store, blocks, first_rows, comm.rank, 1, spellings, rounding, chunks.fold_keys
    )


def _read(
    share: Share,
    options: Options,
    comm: Communicator,
    store: Store,
    needs: MemoryNeeds,
    workers: Workers,
) -> ReadShare:
    """Collective. Agree on how each column is read, read the share, and agree on the schema."""
    reader = ShareReader(share, store, workers)
    verdict = _agree_on_readings(reader, options, comm)
    chunks, rows_by_rank = Chunks(), list[int]()

    def read() -> Inventory:
        nonlocal chunks
        chunks = reader.read(verdict)
        pa.default_memory_pool().release_unused()
        inventory = take_inventory(chunks)
        if comm.site:
            is_exact = options.algorithm != "id3"
            _check_before_sending(chunks, inventory, reader.share, is_exact)
        return inventory

    def merge(inventories: list[Inventory]) -> AgreedSchema:
        rows_by_rank[:] = [each.rows for each in inventories]
        store.required_later = needs.on_disk(starts_of(rows_by_rank))
        return merge_inventories(inventories, verdict.readings, reader.share, store)

    agreed = comm.agree("dictionaries", read, merge, (Inventory, AgreedSchema))
    while (schema := agreed.schema) is None:  # a rank dropped its rows, so read fewer columns
        attributes = [name for name in reader.share.attributes if name not in agreed.left_out]
        reader = ShareReader(replace(share, attributes=attributes), store, workers)
        agreed = comm.agree("dictionaries", read, merge, (Inventory, AgreedSchema))
    if places := set(map(reader.share.attributes.index, agreed.left_out)):
        for index, chunk in enumerate(chunks.batches):
            chunks.batches[index] = chunk.without(places, store)
    if not comm.site:  # sites have each checked their own
        for name in agreed.have_wide_integers:
            refuse_merges(name, chunks.wide_integers[name], comm)
    return ReadShare(schema, chunks, agreed, verdict, rows_by_rank)


def _memory_needed(
    encoder: Encoder, first_rows: Sizes, options: Options, needs: MemoryNeeds
) -> int:
    """Return a bound on the bytes that the fullest rank needs to train in memory."""
    copies = _COPIES_OF_AMOUNTS * encoder.rounding.dtype.itemsize if encoder.rounding else 0
    rows_bytes = int(np.diff(first_rows).max()) * (encoder.row_bytes + copies)
    return rows_bytes + needs.in_memory(first_rows, len(encoder.schema.columns), options)


def _agree_on_readings(reader: ShareReader, options: Options, comm: Communicator) -> Verdict:
    """Collective. Survey this rank's rows, and get rank 0's verdict on the surveys of all ranks."""
    judge = partial(_judge, reader.share, options, comm.site is not None)

    def survey() -> Surveys:
        surveys = reader.survey(partial(judge, in_source))
        return {k: v.without_cells(comm.site) for k, v in surveys.items()} if comm.site else surveys

    def decide(by_rank: list[Surveys]) -> Verdict:
        locate = partial(place_of_cell, [options.target], dialect_of(options))
        return judge(in_source if comm.site else locate, merge_surveys(by_rank))

    return comm.agree("kinds", survey, decide, (Surveys, Verdict))


def _judge(
    share: Share, options: Options, at_sites: bool, locate: Locator, surveys: Surveys
) -> Verdict:
    """Decide from the surveys how each column is read. Classes and groups are always words."""
    surveys, target = dict(surveys), share.target
    settle(surveys, dialect_of(options))
    labels_are_numbers = target.is_numeric or holds_plain_numbers(surveys.pop(target.name))
    groups_are_numbers = share.group is not None and holds_plain_numbers(surveys.pop(share.group))
    if share.fold_column and share.fold_column.role == "time":
        refuse_unordered_times(share.fold_column.name, surveys[share.fold_column.name], locate)
    readings = dict.fromkeys(share.attributes, Reading("categorical"))
    readings |= infer_readings(
        {name: survey for name, survey in surveys.items() if name not in share.marked_categorical},
        at_sites,
        numeric_roles=target.numeric_columns,
        locate=locate,
    )
    return Verdict(readings, labels_are_numbers, groups_are_numbers)


def _check_before_sending(
    chunks: Chunks, inventory: Inventory, share: Share, is_exact: bool
) -> None:
    """Refuse a site's data before its cells leave as the names of classes or categories.

    A tree that `is_exact` compares values between sites, so each must be exact as a float.
    """
    for name, parts in chunks.wide_integers.items():
        if is_exact:
            refuse_inexact_integers(name, parts)
        elif parts:  # sites cannot compare values with each other
            refuse_merges(name, parts, Communicator())
    limits.refuse_measured_target(share.target.name, inventory.words[share.target.name])
    unmarked = sorted(chunks.words.keys() - share.marked_categorical)
    limits.refuse_names_of_rows({name: len(chunks.words[name]) for name in unmarked}, chunks.rows)
