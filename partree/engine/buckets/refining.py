"""Find the best cuts inside live buckets, from the cells that were pulled out of them.

    while any bucket is live:
        the small ones' cells go to their owners, which sort them and try every cut
        each large one is counted again in parts, of which a few stay live

A value's *key* is its bits as an integer that sorts as the value does. The parts are equal runs of
keys, between the bucket's least and greatest. So each round takes several bits off that range, and
refining ends at the latest in parts of one value.

In this file, `live` lists all ranks' live buckets in order of node, and is the same on every rank.
`own` has the details of the run of them whose nodes this rank owns. A pulled cell's *tag* has its
bucket's index in `live`, above its row's label. `__init__.py` defines the other words.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from partree.comm.communicator import starts_of
from partree.engine.buckets.search import Found, TableSearch
from partree.engine.summing import add_rows, with_amounts
from partree.kernels.arrays import Floats, Places
from partree.kernels.buckets.records import LABEL_BITS, Pulled, room_for_cells
from partree.kernels.buckets.search import Windows
from partree.kernels.buckets.settling import Buckets, SortRoom, group_cells, settle_buckets
from partree.kernels.entries import Packing
from partree.storage.store import Block, Store
from partree.threads import runs_of_even_work

Puller = Callable[[NDArray[Any]], list[Block]]  # fetches this rank's cells of some live buckets

PART_BITS = 5  # a large bucket has at most 2^5 parts
MOST_SORTED_ROWS = 8192  # a bucket with more rows is large
CELL_BYTES = 16  # of a pulled cell, as it is held and sent, without its amounts
_CELL_COPIES = 3  # a cell is held as it is pulled, as it is sent, and as it is grouped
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
    """Collective. Refine these buckets until none is live, and update the search's best cuts.

    They are refined together, unless so many are live that the budget needs batches. `slots` is the
    size of the level's tables. Returns what each round sent.
    """
    if not len(live):
        return [Round(0, 0, 0, 0)]
    # On disk the pulled cells are written out, so they take none of the budget.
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
    """Collective. Run the rounds for one batch. A bucket of over `most_rows` rows is large."""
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
        cells = [store.keep(*pulled) for pulled in _only(cells, is_large)]
        parts = _Parts(search, live[is_large], cells, store)
        rounds.append(Round(len(live), int(small_rows.sum()), int(is_large.sum()), parts.slots))
        live, own = parts.search(_own_chosen(search, live, own, is_large))
        cells = [store.keep(*pulled) for pulled in parts.cells_of(live)]
    return [*rounds, Round(0, 0, 0, 0)]


def _most_sorted_rows(search: TableSearch, slots: int, live_cells: int) -> int:
    """Return the size above which a live bucket is counted again in parts, and not sorted.

    Counting parts takes more time than a sort, but sends fewer bytes. So the limit is lowered only
    if the live cells would take more bytes than the level's tables did. A bucket is then large if
    its cells take four times the bytes of its parts' tables.
    """
    cells_per_slot = _slot_bytes(search) * search.comm.size / _cell_bytes(search)  # in bytes sent
    if search.comm.size == 1 or live_cells <= cells_per_slot * slots:
        return MOST_SORTED_ROWS
    return min(int(4 * cells_per_slot * 2**PART_BITS), MOST_SORTED_ROWS)


def _cell_bytes(search: TableSearch) -> int:
    """Return the size of a pulled cell, with its amounts if it has any."""
    return CELL_BYTES + 8 * (1 + search.sum_layout.weight if search.sum_layout else 0)


def _slot_bytes(search: TableSearch) -> int:
    return int(search.totals.itemsize * search.totals.shape[1])


def _own_chosen(
    search: TableSearch, live: NDArray[Any], own: Buckets, chosen: NDArray[np.bool_]
) -> Buckets:
    """Pick, from `own`, the buckets that `chosen` marks. `chosen` is a mask over `live`."""
    first = int(live["node"].searchsorted(search.own.start))
    return _take(own, chosen[first : first + len(own.node)])


def _take(buckets: Buckets, chosen: NDArray[np.bool_] | slice) -> Buckets:
    arrays: Any = buckets
    return Buckets._make(array[chosen] for array in arrays)


def _only(cells: list[Block], chosen: NDArray[np.bool_]) -> Iterator[Pulled]:
    """Read the cells of the chosen buckets, and renumber those buckets from 0 in their tags."""
    by_block = (Pulled(*block.read_all()) for block in cells)
    if chosen.all():
        return by_block
    numbers = np.where(chosen, np.cumsum(chosen) - 1, -1)
    return (_renumbered(pulled, numbers[pulled.tags >> LABEL_BITS]) for pulled in by_block)


def _renumbered(pulled: Pulled, buckets: Places) -> Pulled:
    """Tag each cell with its new bucket, and drop the cells whose new bucket is -1."""
    kept = np.flatnonzero(buckets >= 0)
    tags = buckets[kept] << LABEL_BITS | pulled.tags[kept] & _LABEL_MASK
    return Pulled(tags, pulled.values[kept], pulled.amounts.take(kept, axis=0))


def _settle(search: TableSearch, live: NDArray[Any], own: Buckets, cells: list[Pulled]) -> None:
    """Collective. Send small buckets' cells to their owners, which sort them and try every cut."""
    first_buckets = live["node"].searchsorted(search.first_nodes)
    if search.comm.size > 1:
        cells = [_send_to_owners(cells, first_buckets, search)]
    first = first_buckets[search.comm.rank]
    sizes = live["rows"][first : first + len(own.node)]
    starts = starts_of(sizes)
    cursors = np.concatenate([np.zeros(first, np.int64), starts])  # by index in `live`
    grouped = room_for_cells(starts[-1], cells[0].amounts.shape[1])
    for pulled in cells:
        group_cells(pulled, cursors, grouped)
    packing = Packing(0, LABEL_BITS)
    if search.sum_layout:  # the kernel finds a cell's amounts by a row id, so its index becomes one
        grouped = grouped._replace(tags=np.arange(starts[-1]))
        packing = Packing(32, 32)

    def settle_run(nodes: range) -> None:
        run = slice(*own.node.searchsorted([nodes.start, nodes.stop]))
        most, classes = int(sizes[run].max(initial=0)), search.totals.shape[1]
        bin_ends, left = np.empty(most, np.int32), np.empty(classes, search.totals.dtype)
        room = SortRoom(np.empty(most), np.empty(most, np.int64), bin_ends, left)
        rule = (search.totals, with_amounts(search.scoring, grouped.amounts), room, search.cuts)
        settle_buckets(_take(own, run), starts[run.start :], grouped, packing, *rule)

    cells_by_node = np.bincount(own.node, sizes, len(search.totals))
    search.workers.run(settle_run, runs_of_even_work(cells_by_node, search.workers.count))


def _send_to_owners(cells: list[Pulled], first_buckets: Places, search: TableSearch) -> Pulled:
    """Collective. Send the cells of the buckets from `first_buckets[r]` on to rank r."""
    # Each `Pulled` is in order of node, so bisection finds where each owner's cells start.
    edges = np.array([each.tags.searchsorted(first_buckets << LABEL_BITS) for each in cells])
    sizes = np.diff(edges, axis=1).sum(axis=0)

    def by_owner(arrays: Iterable[NDArray[Any]]) -> NDArray[Any]:
        runs = [np.split(array, own[1:-1]) for array, own in zip(arrays, edges, strict=True)]
        return np.concatenate([run for of_owner in zip(*runs, strict=True) for run in of_owner])

    tags, incoming = search.comm.alltoall(by_owner(each.tags for each in cells), sizes)
    values, _ = search.comm.alltoall(by_owner(each.values for each in cells), sizes, incoming)
    amounts = np.empty((len(tags), 0), np.int64)
    if search.sum_layout:
        amounts, _ = search.comm.alltoall(by_owner(each.amounts for each in cells), sizes, incoming)
    return Pulled(tags, values, amounts)


class _Parts:
    """Cuts large buckets into parts, and counts and searches those as if they were buckets.

    Their count table has, for each large bucket, a slot for each part and one for missing values.
    """

    def __init__(
        self, search: TableSearch, large: NDArray[Any], cells: list[Block], store: Store
    ) -> None:
        """Collective. Agree on each bucket's range of keys, and find the slot of every cell."""
        self._search = search
        self._large = large
        self._cells = cells
        # The least key, and the complement of the greatest, so that one reduction finds both.
        ends = np.full((2, len(large)), np.iinfo(np.int64).max)
        for tags, values, _ in (block.read_all() for block in cells):
            buckets, keys = tags >> LABEL_BITS, _keys_of(values)
            np.minimum.at(ends[0], buckets, keys)
            np.minimum.at(ends[1], buckets, ~keys)
        self._least, complements = search.comm.allreduce(ends, "min")
        spans = (~complements - self._least).view(np.uint64)
        bits = np.array([span.bit_length() for span in spans.tolist()])
        self._shift = np.maximum(bits - PART_BITS, 0).astype(np.uint64)
        self._n_parts = (spans >> self._shift).astype(np.int32) + 1
        self._first_slots = starts_of(self._n_parts + 1)
        self.slots = int(self._first_slots[-1])
        self._cell_slots = [store.keep(self._slots_of(Pulled(*each.read_all()))) for each in cells]

    def search(self, own: Buckets) -> tuple[NDArray[Any], Buckets]:
        """Collective. Count and search the parts. Returns the next round's `live` and `own`."""
        search, classes = self._search, self._search.totals.shape[1]
        counts = np.zeros((self.slots, classes), search.totals.dtype)
        for pulled, slots in self._with_slots():
            labels = pulled.amounts if search.sum_layout else pulled.tags & _LABEL_MASK
            add_rows(counts, labels, search.sum_layout, slots)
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
        """Yield the cells of the parts that are live, tagged with their indexes in `live`."""
        numbers = np.full(self.slots, -1)
        numbers[live["slot"]] = np.arange(len(live))
        return (_renumbered(pulled, numbers.take(slots)) for pulled, slots in self._with_slots())

    def _with_slots(self) -> Iterator[tuple[Pulled, Places]]:
        for cells, slots in zip(self._cells, self._cell_slots, strict=True):
            yield Pulled(*cells.read_all()), slots.read(0)

    def _slots_of(self, pulled: Pulled) -> Places:
        """Return the slot of each cell's part."""
        buckets, keys = pulled.tags >> LABEL_BITS, _keys_of(pulled.values)
        parts = (keys - self._least.take(buckets)).view(np.uint64) >> self._shift.take(buckets)
        return np.asarray(self._first_slots.take(buckets) + parts.view(np.int64))

    def _windows(self, run: slice, own: Buckets) -> Windows:
        """Describe the parts of this rank's `run` of the large buckets, as a window for each."""
        n_parts = self._n_parts[run]
        first_slots = starts_of(n_parts + 1)
        # With no shift, part i holds just the bucket's least key plus i, so its value is known.
        keys = np.repeat(self._least[run] - first_slots[:-1], n_parts + 1)
        keys += np.arange(first_slots[-1])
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
    """Collective. Gather the live buckets that each rank has found, as an array of LIVE.

    `place` and `slot` have an item for each of this rank's.
    """
    own = np.empty(len(found.rows), LIVE)
    own["node"], own["rows"] = found.buckets.node + search.own.start, found.rows
    own["place"], own["slot"] = place, slot
    return search.comm.allgather(own)[0]


def _keys_of(values: Floats) -> Places:
    return _flipped((values + 0.0).view(np.int64))  # adding 0.0 turns -0.0 into 0.0


def _flipped(bits: Places) -> Places:
    """Turn a double's bits into a key that sorts as the double does, or a key back into bits."""
    return np.asarray(bits ^ (bits >> 63 & np.iinfo(np.int64).max))
