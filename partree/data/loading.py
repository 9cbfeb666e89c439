"""Load a rank's share for training: survey the columns, agree on their kinds, then encode them.

The agreeing goes through rank 0, in three rounds. They are also the handshake between a coordinator
and its sites, so a site's messages hold names and counts, but no number or date from a row.
"""

from functools import partial

import msgspec
import numpy as np
import pyarrow as pa

from partree.comm.communicator import Communicator, Sizes, starts_of
from partree.data import limits
from partree.data.chunks import Chunks, read_chunks, survey_share
from partree.data.dialect import dialect_of
from partree.data.distinct import DistinctCount
from partree.data.encoding import Encoder, observations_in
from partree.data.given import Data
from partree.data.inference import categories
from partree.data.inference.doubts import doubts
from partree.data.inference.kinds import Reading, holds_plain_numbers, infer_readings, settle
from partree.data.inference.ordered import refuse_merges
from partree.data.inference.spellings import DECIMAL_COMMA
from partree.data.inference.survey import Survey
from partree.data.readers.snapshots import one_snapshot
from partree.data.rounding import agree_on_rounding
from partree.data.schema import Column, LabelType, Schema, Target, fold
from partree.data.shard import Shard
from partree.data.shares import Share, open_share
from partree.data.totals import warn_of_totals
from partree.errors import InputError, warn
from partree.options import Options
from partree.storage.budget import WITH_LISTS, MemoryNeeds
from partree.storage.store import Store

WIDE_INTEGERS = "integers past 2^53"  # as a spelling
_COPIES_OF_AMOUNTS = 3  # in records, and among the rows of subtrees


class _Verdict(msgspec.Struct):
    readings: dict[str, Reading]
    labels_are_numbers: bool


class _Inventory(msgspec.Struct, omit_defaults=True):
    rows: int
    unlabelled: int
    words: dict[str, list[str]]  # sorted, so that they tell nothing of the rows' order
    label_types: set[LabelType | None]
    need_float64: set[str]
    have_wide_integers: set[str]
    counted: dict[str, DistinctCount] = {}  # in place of words that outgrew the budget
    weightless: int = 0


class _Agreement(msgspec.Struct):
    schema: Schema
    need_float64: set[str]
    have_wide_integers: list[str]


@one_snapshot()
def load_shard(
    data: Data,
    options: Options,
    comm: Communicator,
    store: Store,
    needs: MemoryNeeds = WITH_LISTS,
) -> Shard:
    """Collective. Rank 0 gives the warnings. `store` goes to disk if training would not fit it."""
    share = open_share(data, options, comm)

    def survey() -> dict[str, Survey]:
        surveys = survey_share(share)
        return {k: v.without_cells(comm.site) for k, v in surveys.items()} if comm.site else surveys

    kinds = (dict[str, Survey], _Verdict)
    verdict = comm.agree(
        "kinds", survey, lambda surveys: _judge(surveys, share, options, comm), kinds
    )
    chunks = Chunks()

    def read() -> _Inventory:
        nonlocal chunks
        chunks = read_chunks(share, verdict.readings, verdict.labels_are_numbers, store)
        pa.default_memory_pool().release_unused()
        for name, parts in chunks.wide_integers.items():
            if comm.site and parts:  # sites cannot compare values with each other
                refuse_merges(name, parts, Communicator())
        inventory = _take_inventory(chunks)
        if comm.site:  # before cells are sent as the names of classes or categories
            limits.refuse_measured_target(share.target.name, inventory.words[share.target.name])
            unmarked = chunks.words.keys() - share.marked_categorical
            limits.refuse_names_of_rows(
                {n: len(chunks.words[n]) for n in sorted(unmarked)}, chunks.rows
            )
        return inventory

    rows_by_rank: list[int] = []

    def merge(inventories: list[_Inventory]) -> _Agreement:
        rows_by_rank.extend(each.rows for each in inventories)
        store.required_later = needs.on_disk(starts_of(rows_by_rank))
        return _merge(inventories, verdict.readings, share, store)

    agreement = comm.agree("dictionaries", read, merge, (_Inventory, _Agreement))
    for name in () if comm.site else agreement.have_wide_integers:
        refuse_merges(name, chunks.wide_integers[name], comm)
    schema = agreement.schema
    if comm.site:  # which is not told how many rows the others have
        first_rows = np.array([0, sum(rows_by_rank) or chunks.rows])
        blocks = Encoder(schema, agreement.need_float64).blocks(chunks.batches, store)
        return Shard(schema, store, blocks, first_rows, 0)
    first_rows = comm.broadcast(starts_of(rows_by_rank))
    scan = partial(observations_in, chunks.batches, schema)
    warn_of_totals(scan(), schema.target, comm)
    rounding = agree_on_rounding(scan, schema.target, int(first_rows[-1]), comm)
    encoder = Encoder(schema, agreement.need_float64, rounding)
    store.required_later = needs.on_disk(first_rows)
    needed = _memory_needed(encoder, first_rows, options, needs)
    if comm.allreduce(np.array([store.on_disk or needed > store.budget], np.int32), "max")[0]:
        with comm.sharing_input_errors():
            store.spill()
    blocks = encoder.blocks(chunks.batches, store)
    spellings = {fold(name): reading.spelling for name, reading in verdict.readings.items()}
    spellings |= dict.fromkeys(map(fold, agreement.have_wide_integers), WIDE_INTEGERS)
    return Shard(schema, store, blocks, first_rows, comm.rank, 1, spellings, rounding)


def _memory_needed(
    encoder: Encoder, first_rows: Sizes, options: Options, needs: MemoryNeeds
) -> int:
    """At most, on the fullest rank, to train in memory."""
    copies = _COPIES_OF_AMOUNTS * encoder.rounding.dtype.itemsize if encoder.rounding else 0
    rows_bytes = int(np.diff(first_rows).max()) * (encoder.row_bytes + copies)
    return rows_bytes + needs.in_memory(first_rows, len(encoder.schema.columns), options)


def _judge(
    by_rank: list[dict[str, Survey]], share: Share, options: Options, comm: Communicator
) -> _Verdict:
    surveys = by_rank[0]
    for later in by_rank[1:]:
        for name, survey in later.items():
            surveys[name].absorb(survey)
    settle(surveys, dialect_of(options))
    target = share.target
    labels_are_numbers = target.is_numeric or holds_plain_numbers(surveys.pop(target.name))
    readings = dict.fromkeys(share.attributes, Reading("categorical"))
    readings |= infer_readings(
        {name: survey for name, survey in surveys.items() if name not in share.marked_categorical},
        at_sites=comm.site is not None,
        numeric_roles=target.numeric_columns,
    )
    return _Verdict(readings, labels_are_numbers)


def _take_inventory(chunks: Chunks) -> _Inventory:
    return _Inventory(
        chunks.rows,
        chunks.unlabelled,
        {name: sorted(words) for name, words in chunks.words.items()},
        chunks.label_types,
        chunks.need_float64,
        {name for name, parts in chunks.wide_integers.items() if parts},
        chunks.counted,
        chunks.weightless,
    )


def _merge(
    inventories: list[_Inventory], readings: dict[str, Reading], share: Share, store: Store
) -> _Agreement:
    rows = sum(each.rows for each in inventories)
    unlabelled = sum(each.unlabelled for each in inventories)
    limits.check_row_count(rows)
    if not rows and any(each.weightless for each in inventories):
        named = " or ".join(
            repr(name) for name in (share.target.weight, share.target.exposure) if name
        )
        raise InputError(f"every row has a weight of zero, in {named}")
    if not rows:
        wanted = "number" if share.target.is_numeric else "label"
        lacking = f" with a {wanted} in {share.target.name!r}" if unlabelled else ""
        raise InputError(f"the data has no rows{lacking}")
    vocabularies = {
        name: categories.in_sorted_order({w for each in inventories for w in each.words[name]})
        for name in inventories[0].words
    }
    classes = vocabularies[share.target.name]
    limits.refuse_bad_target(share.target.name, classes)
    _refuse_too_many_categories(inventories, vocabularies, share.target, store)
    declared = {kind for each in inventories for kind in each.label_types}
    columns = tuple(
        Column(name, readings[name].kind, vocabularies.get(name, ())) for name in share.attributes
    )
    decimal_comma = any(reading.spelling == DECIMAL_COMMA.name for reading in readings.values())
    target = share.target
    if not target.is_numeric:
        label_type = _label_type(target.name, classes, declared)
        target = msgspec.structs.replace(target, classes=classes, type=label_type)
    schema = Schema(columns, target, decimal_comma, tuple(share.header))
    of_kinds = [reading.doubt for reading in readings.values() if reading.doubt]
    for doubt in [*of_kinds, *doubts(schema, rows, unlabelled, share.marked_categorical)]:
        warn(doubt)
    return _Agreement(
        schema,
        {name for each in inventories for name in each.need_float64},
        sorted({name for each in inventories for name in each.have_wide_integers}),
    )


def _refuse_too_many_categories(
    inventories: list[_Inventory], words: dict[str, tuple[str, ...]], target: Target, store: Store
) -> None:
    """By the categories of all ranks together, so that the budget that is advised is enough."""
    least = {name: len(own) for name, own in words.items() if name != target.name}
    most = dict(least)
    if outgrown := [each.counted for each in inventories if each.counted]:
        for name in least:
            total = DistinctCount()
            total.add(words[name])
            for counted in outgrown:
                total.absorb(counted[name])
            least[name], most[name] = total.bounds()
    rows, classes = sum(each.rows for each in inventories), len(words[target.name])
    limits.refuse_large_count_tables(least, target, classes, rows)  # first, as no budget helps
    cells = limits.most_count_cells(target, classes)
    limits.refuse_past_budget({name: min(n, rows) for name, n in most.items()}, cells, store)
    assert not outgrown, "a rank dropped its rows, so the budget cannot be enough"


def _label_type(name: str, classes: tuple[str, ...], declared: set[LabelType | None]) -> LabelType:
    if "boolean" in declared and declared & {"integer", "float"}:
        raise InputError(f"the target {name!r} is boolean in part of the data, and numeric in part")
    if declared <= {None, "integer"}:
        return "integer" if categories.are_integers(classes) else "text"
    if declared <= {"integer", "float"}:
        return "float"
    return "boolean" if declared == {"boolean"} else "text"
