"""SLIQ's class list, and the passes over attribute lists (entries.py) that use it.

The class list has a *record* for each row, which packs its class and leaf into an int32:
`leaf << class_bits | class`. The leaf is the number of an open node, or CLOSED, which makes the
record negative. A kernel's `records` are those of its entries' rows, in the same order.
"""

from partree.kernels.arrays import Entries, Floats, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, Packing, key_of, row_of
from partree.kernels.jit import kernel
from partree.kernels.routing import ListTests, entry_branch

CLOSED = -1


@kernel
def list_rows(entries: Entries, packing: Packing, rows: Ints) -> None:
    for i in range(entries.size):
        rows[i] = row_of(entries[i], packing)


@kernel
def look_up(class_list: Ints, first_row: int, rows: Ints, records: Ints) -> None:
    """Fetch the records of `rows`, from a part of the class list that starts at `first_row`.

    This is a loop of its own, so that the cache misses of many look-ups overlap.
    """
    for i in range(rows.size):
        records[i] = class_list[at(rows[i] - first_row)]


@kernel
def drop_closed(entries: Entries, records: Ints, class_bits: int, leaf_sizes: Offsets) -> int:
    """Remove the entries and records of closed leaves, in place, and return how many are left.

    Each entry that is left adds one to its leaf's count in `leaf_sizes`.
    """
    kept = 0
    for i in range(entries.size):
        record = records[i]
        if record >= 0:
            entries[at(kept)], records[at(kept)] = entries[i], record
            leaf_sizes[at(record >> class_bits)] += 1
            kept += 1
    return kept


@kernel
def group_by_leaf(
    entries: Entries, records: Ints, packing: Packing, cursors: Offsets, grouped: Entries
) -> None:
    """Copy each entry, with its class, to its leaf's cursor. Each leaf's entries stay sorted."""
    class_bits = packing.key_shift - packing.row_bits
    for i in range(entries.size):
        leaf, label = at(records[i] >> class_bits), records[i] & ((1 << class_bits) - 1)
        grouped[at(cursors[leaf])] = entries[i] | label << packing.row_bits
        cursors[leaf] += 1


@kernel
def summarise_leaves(
    lists: NodeLists, records: Ints, counts: IntTable, last_values: Floats
) -> None:
    """Find each leaf's class counts and greatest value, from sorted entries not yet grouped."""
    class_bits = lists.packing.key_shift - lists.packing.row_bits
    for i in range(records.size):
        leaf, label = at(records[i] >> class_bits), at(records[i] & ((1 << class_bits) - 1))
        counts[leaf, label] += 1
        last_values[leaf] = lists.values[at(key_of(lists.entries[i], lists.packing))]


@kernel
def list_updates(
    entries: Entries,
    records: Ints,
    packing: Packing,
    tests: ListTests,
    child_pairs: IntTable,
    updates: IntTable,
) -> int:
    """Write (row id, new leaf) for the rows of the leaves that this attribute won; count them.

    `child_pairs` has each leaf's two children, as open nodes of the next level or CLOSED.
    """
    class_bits = packing.key_shift - packing.row_bits
    n_updates = 0
    for i in range(entries.size):
        leaf = records[i] >> class_bits
        if tests.won[at(leaf)]:
            branch = entry_branch(tests, leaf, key_of(entries[i], packing))
            updates[at(n_updates), 0] = row_of(entries[i], packing)
            updates[at(n_updates), 1] = child_pairs[at(leaf), at(branch)]
            n_updates += 1
    return n_updates


@kernel
def apply_updates(class_list: Ints, first_row: int, class_bits: int, updates: IntTable) -> None:
    """Move each row of `updates`, which are (row id, new leaf), to its new leaf."""
    for i in range(updates.shape[0]):
        row = at(updates[i, 0] - first_row)
        label = class_list[row] & ((1 << class_bits) - 1)
        class_list[row] = updates[i, 1] << class_bits | label
