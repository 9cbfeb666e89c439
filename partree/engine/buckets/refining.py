"""Find the best cuts inside live buckets, from the cells that were pulled out of them.

    while any bucket is live:
        the small ones' cells go to their owners, which sort them and try every cut
        each large one is counted again in parts, of which a few stay live

The parts are equal runs of the values' sortable bits, between the bucket's least and greatest. So
each round takes several bits off that range, and ends at the latest in parts of one value.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.engine.buckets.search import Found, TableSearch
from partree.engine.summing import add_rows, with_amounts
from partree.kernels.arrays import Places
from partree.kernels.buckets.records import LABEL_BITS, Pulled, room_for_cells
from partree.kernels.buckets.search import Windows
from partree.kernels.buckets.settling import Buckets, SortRoom, group_cells, settle_buckets
from partree.kernels.entries import Packing
from partree.storage.store import Block, Store
from partree.threads import runs_of_even_work

Puller = Callable[[NDArray[Any]], list[Block]]  # this rank's `Pulled` cells of some live buckets

PART_BITS = 5  # a large bucket has at most 2^5 parts
MOST_SORTED_ROWS = 8192  # in a bucket, on one rank
CELL_BYTES = 16  # of a pulled cell, as it is held and sent, without its amounts
_CELL_COPIES = 3  # as it is pulled, sent and grouped
_COPIES_OF_PARTS = 4  # of their counts, while those are made and searched
_LABEL_MASK = (1 << LABEL_BITS) - 1

# What every rank is told of a live bucket. The place is that of its column, among the coded ones.
LIVE = np.dtype([("node", np.int32), ("place", np.int32), ("slot", np.int32), ("rows", np.int32)])


class Round(msgspec.Struct, frozen=True):
    """What one round of refining sent, for the cost formula."""

    live_buckets: int
    sorted_cells: int
    parted_buckets: int
    slots: int  # of their parts


def refine(
    search: TableSearch, slots: int, live: NDArray[Any], own: Buckets, pull: Puller, store: Store
) -> list[Round]:
    """Collective. `live` has all ranks' buckets, and `own` has this rank's run of them.

    They are refined together, unless so many are live that the budget needs batches. `slots` is the
    size of the level's tables.
    """
    if not len(live):
        return [Round(0, 0, 0, 0)]
    cell_bytes = 0 if store.on_disk else _CELL_COPIES * _cell_bytes(search)
    table_bytes = _COPIES_OF_PARTS * _slot_bytes(search) << PART_BITS
    rows = live["rows"].astype(np.int64)
    most_rows = _most_sorted_rows(search, slots, int(rows.sum()))
    sizes = cell_bytes * rows + table_bytes * (rows > most_rows)
    batch_of, rounds = np.cumsum(sizes) // store.step_bytes, []
    for batch in np.unique(batch_of):
        chosen = batch_of == batch
        buckets = _own_chosen(search, live, own, chosen)
        rounds += _refine_batch(search, live[chosen], buckets, pull(live[chosen]), store, most_rows)
    return rounds


def _refine_batch(
    search: TableSearch,
    live: NDArray[Any],
    own: Buckets,
    cells: list[Block],
    store: Store,
    most_rows: int,
) -> list[Round]:
    rounds: list[Round] = []
    while len(live):
        is_large = live["rows"] > most_rows
        small_rows = np.where(is_large, 0, live["rows"])
        batch_of = np.cumsum(small_rows) // store.room_for(_CELL_COPIES * _cell_bytes(search))
        for batch in np.unique(batch_of[~is_large]):
            chosen = ~is_large & (batch_of == batch)
            buckets = _own_chosen(search, live, own, chosen)
            _settle(search, live[chosen], buckets, list(_only(cells, chosen)))
        if not is_large.any():
            return [*rounds, Round(len(live), int(small_rows.sum()), 0, 0)]
        cells = [store.keep(*part) for part in _only(cells, is_large)]
        parts = _Parts(search, live[is_large], cells, store)
        rounds.append(Round(len(live), int(small_rows.sum()), int(is_large.sum()), parts.slots))
        live, own = parts.search(_own_chosen(search, live, own, is_large))
        cells = [store.keep(*part) for part in parts.cells_of(live)]
    return [*rounds, Round(0, 0, 0, 0)]


def _most_sorted_rows(search: TableSearch, slots: int, live_cells: int) -> int:
    """Parts take more time than a sort but fewer bytes, so they are used where the bytes matter.

    That is where the live cells outweigh the level's tables, and a bucket its parts' tables.
    """
    cells_a_slot = _slot_bytes(search) * search.comm.size / _cell_bytes(search)  # in bytes sent
    if search.comm.size == 1 or live_cells <= cells_a_slot * slots:
        return MOST_SORTED_ROWS
    return min(int(4 * cells_a_slot * 2**PART_BITS), MOST_SORTED_ROWS)


def _cell_bytes(search: TableSearch) -> int:
    return CELL_BYTES + 8 * (1 + search.layout.weight if search.layout else 0)


def _slot_bytes(search: TableSearch) -> int:
    return int(search.totals.itemsize * search.totals.shape[1])


def _own_chosen(
    search: TableSearch, live: NDArray[Any], own: Buckets, chosen: NDArray[np.bool_]
) -> Buckets:
    """This rank's buckets among those that `chosen` marks in `live`."""
    first = int(live["node"].searchsorted(search.own.start))
    return _take(own, chosen[first : first + len(own.node)])


def _take(buckets: Buckets, chosen: NDArray[np.bool_] | slice) -> Buckets:
    arrays: Any = buckets
    return Buckets._make(array[chosen] for array in arrays)


def _only(cells: list[Block], chosen: NDArray[np.bool_]) -> Iterator[Pulled]:
    """The cells of the chosen buckets, which are numbered anew."""
    parts = (Pulled(*block.read_all()) for block in cells)
    if chosen.all():
        return parts
    numbers = np.where(chosen, np.cumsum(chosen) - 1, -1)
    return (_renumbered(part, numbers[part.tags >> LABEL_BITS]) for part in parts)


def _renumbered(part: Pulled, buckets: Places) -> Pulled:
    """Without the cells whose new bucket is -1."""
    kept = np.flatnonzero(buckets >= 0)
    tags = buckets[kept] << LABEL_BITS | part.tags[kept] & _LABEL_MASK
    return Pulled(tags, part.values[kept], part.amounts.take(kept, axis=0))


def _settle(search: TableSearch, live: NDArray[Any], own: Buckets, parts: list[Pulled]) -> None:
    """Collective."""
    first_buckets = live["node"].searchsorted(search.first_nodes)
    if search.comm.size > 1:
        parts = [_send_to_owners(parts, first_buckets, search)]
    first = first_buckets[search.comm.rank]
    sizes = live["rows"][first : first + len(own.node)]
    starts = starts_of(sizes)
    cursors = np.concatenate([np.zeros(first, np.int64), starts])
    grouped = room_for_cells(starts[-1], parts[0].amounts.shape[1])
    for part in parts:
        group_cells(part, cursors, grouped)
    packing = Packing(0, LABEL_BITS)
    if search.layout:  # a cell's entry finds its amounts by its place here
        grouped, packing = grouped._replace(tags=np.arange(starts[-1])), Packing(32, 32)

    def settle_run(nodes: range) -> None:
        run = slice(*own.node.searchsorted([nodes.start, nodes.stop]))
        most, classes = int(sizes[run].max(initial=0)), search.totals.shape[1]
        bin_ends, left = np.empty(most, np.int32), np.empty(classes, search.totals.dtype)
        room = SortRoom(np.empty(most), np.empty(most, np.int64), bin_ends, left)
        rule = (search.totals, with_amounts(search.scoring, grouped.amounts), room, search.cuts)
        settle_buckets(_take(own, run), starts[run.start :], grouped, packing, *rule)

    cells_by_node = np.bincount(own.node, sizes, len(search.totals))
    search.workers.run(settle_run, runs_of_even_work(cells_by_node, search.workers.count))


def _send_to_owners(parts: list[Pulled], first_buckets: Places, search: TableSearch) -> Pulled:
    # A part is in order of node, so bisection finds where each owner's cells start.
    edges = np.array([part.tags.searchsorted(first_buckets << LABEL_BITS) for part in parts])
    sizes = np.diff(edges, axis=1).sum(axis=0)

    def by_owner(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
        runs = [np.split(array, own[1:-1]) for array, own in zip(arrays, edges, strict=True)]
        return np.concatenate([run for of_owner in zip(*runs, strict=True) for run in of_owner])

    tags, incoming = search.comm.alltoall(by_owner(part.tags for part in parts), sizes)
    values, _ = search.comm.alltoall(by_owner(part.values for part in parts), sizes, incoming)
    amounts = np.empty((len(tags), 0), np.int64)
    if search.layout:
        amounts, _ = search.comm.alltoall(by_owner(part.amounts for part in parts), sizes, incoming)
    return Pulled(tags, values, amounts)


class _Parts:
    """The parts of large buckets: a window for each. Its methods are collective."""

    def __init__(
        self, search: TableSearch, large: NDArray[Any], cells: list[Block], store: Store
    ) -> None:
        self._search = search
        self._large = large
        self._cells = cells
        # The least key, and the complement of the greatest, so that one reduction finds both.
        ends = np.full((2, len(large)), np.iinfo(np.int64).max)
        for tags, values, _ in (block.read_all() for block in cells):
            buckets, keys = tags >> LABEL_BITS, _flipped((values + 0.0).view(np.int64))
            np.minimum.at(ends[0], buckets, keys)
            np.minimum.at(ends[1], buckets, ~keys)
        self._least, complements = search.comm.allreduce(ends, "min")
        spans = (~complements - self._least).view(np.uint64)
        bits = np.array([span.bit_length() for span in spans.tolist()])
        self._shift = np.maximum(bits - PART_BITS, 0).astype(np.uint64)
        self._n_parts = (spans >> self._shift).astype(np.int32) + 1
        self._first_slots = starts_of(self._n_parts + 1)
        self.slots = int(self._first_slots[-1])
        self._slots = [store.keep(self._slots_of(Pulled(*each.read_all()))) for each in cells]

    def search(self, own: Buckets) -> tuple[NDArray[Any], Buckets]:
        """The parts that are live on all ranks, and this rank's run of them."""
        search, classes = self._search, self._search.totals.shape[1]
        counts = np.zeros((self.slots, classes), search.totals.dtype)
        for part, slots in self._with_slots():
            labels = part.amounts if search.layout else part.tags & _LABEL_MASK
            add_rows(counts, labels, search.layout, slots)
        first_buckets = self._large["node"].searchsorted(search.first_nodes)
        tables = search.add_up(counts, self._first_slots[first_buckets])
        run = slice(*first_buckets[search.comm.rank : search.comm.rank + 2])
        windows = self._windows(run, own)
        tables[windows.first_slot + windows.buckets] = own.missing
        found, _ = search.search_windows(windows, tables)
        place = self._large["place"][run][found.window]
        slot = found.slot + self._first_slots[run.start]
        return tell_live(search, found, place, slot), found.buckets

    def cells_of(self, live: NDArray[Any]) -> Iterator[Pulled]:
        numbers = np.full(self.slots, -1)
        numbers[live["slot"]] = np.arange(len(live))
        return (_renumbered(part, numbers.take(slots)) for part, slots in self._with_slots())

    def _with_slots(self) -> Iterator[tuple[Pulled, Places]]:
        for cells, slots in zip(self._cells, self._slots, strict=True):
            yield Pulled(*cells.read_all()), slots.read(0)

    def _slots_of(self, part: Pulled) -> Places:
        buckets, keys = part.tags >> LABEL_BITS, _flipped((part.values + 0.0).view(np.int64))
        parts = (keys - self._least.take(buckets)).view(np.uint64) >> self._shift.take(buckets)
        return np.asarray(self._first_slots.take(buckets) + parts.view(np.int64))

    def _windows(self, run: slice, own: Buckets) -> Windows:
        n_parts = self._n_parts[run]
        first_slots = starts_of(n_parts + 1)
        keys = np.repeat(self._least[run] - first_slots[:-1], n_parts + 1) + np.arange(
            first_slots[-1]
        )
        has_one_key = np.repeat(self._shift[run] == 0, n_parts + 1)
        return Windows(
            node_starts=own.node.searchsorted(np.arange(len(self._search.totals) + 1)),
            column=own.column,
            first_slot=first_slots[:-1],
            buckets=n_parts,
            before=own.before,
            values=np.where(has_one_key, _flipped(keys).view(np.float64), np.nan),
            value_at=first_slots[:-1],
            value_shift=np.zeros_like(n_parts),
        )


def tell_live(search: TableSearch, found: Found, place: Any, slot: Any) -> NDArray[Any]:
    """Collective. Every rank's live buckets, as LIVE."""
    own = np.empty(len(found.rows), LIVE)
    own["node"], own["rows"] = found.buckets.node + search.own.start, found.rows
    own["place"], own["slot"] = place, slot
    return search.comm.allgather(own)[0]


def _flipped(bits: Places) -> Places:
    """From a double's bits to an integer that sorts as the double does, and back."""
    return np.asarray(bits ^ (bits >> 63 & np.iinfo(np.int64).max))
