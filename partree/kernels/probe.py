"""SPRINT's probe structure, one bit for each row, and the splitting of lists through it."""

from partree.kernels.arrays import Bits, Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, add_labels, key_of, row_of, section_of
from partree.kernels.jit import kernel
from partree.kernels.routing import ListTests, entry_branch
from partree.kernels.scoring import LEFT, RIGHT


@kernel
def rows_taking(lists: NodeLists, tests: ListTests, branches: Ints, rows: Ints) -> int:
    """List the rows that take `branches[node]`, in the nodes that this attribute won.

    Returns their number. `rows` needs one spare place at its end.
    """
    n_rows = 0
    for node in range(branches.size):
        if tests.won[node]:
            wanted = branches[node]
            for entry in section_of(lists, node):
                rows[at(n_rows)] = row_of(entry, lists.packing)
                n_rows += entry_branch(tests, node, key_of(entry, lists.packing)) == wanted
    return n_rows


@kernel
def mark_rows(rows: Ints, probe: Bits) -> None:
    for i in range(rows.size):
        probe[at(rows[i] >> 3)] |= 1 << (rows[i] & 7)


@kernel
def split_lists(
    lists: NodeLists,
    probe: Bits,
    marked_branch: Ints,
    child_slots: IntTable,
    spare: Entries,
    new_starts: Offsets,
    new_counts: Counts,
) -> None:
    """Split each node's list between its children, stably and in place, and drop closed ones.

    Unless `new_counts` has no rows, it gets the children's class counts while they are in cache.

    before  | a1 b1 a2 a3 b2 | c1 d1 c2 |      d is closed
    after   | a1 a2 a3 | b1 b2 | c1 c2 |
    """
    entries, end = lists.entries, 0
    new_starts[0] = 0
    for node in range(marked_branch.size):
        left_slot, right_slot = child_slots[node, LEFT], child_slots[node, RIGHT]
        if left_slot < 0 and right_slot < 0:
            continue
        section, lefts = section_of(lists, node), entries[end:]
        flip = int(marked_branch[node] == LEFT)
        n_right = 0
        for i in range(section.size):
            entry = section[i]
            row = row_of(entry, lists.packing)
            # Writing to both sides and advancing one avoids a branch that cannot be predicted.
            lefts[at(i - n_right)] = entry
            spare[at(n_right)] = entry
            n_right += (probe[at(row >> 3)] >> (row & 7) & 1) ^ flip
        if left_slot >= 0:
            end += section.size - n_right
            new_starts[left_slot + 1] = end
        if right_slot >= 0:
            rights = entries[end:]
            for i in range(n_right):
                rights[i] = spare[i]
            end += n_right
            new_starts[right_slot + 1] = end
        for slot in (left_slot, right_slot):
            if 0 <= slot < new_counts.shape[0]:
                child = entries[new_starts[slot] : new_starts[slot + 1]]
                add_labels(child, lists.packing, new_counts[slot])
