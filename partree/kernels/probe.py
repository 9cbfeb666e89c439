"""SPRINT's probe structure, one bit for each row, and the splitting of lists through it.

entries.py describes the lists. `child_pairs` is (open nodes, 2): each node's left and right child,
as the number of an open node of the next level, or -1 if the child is closed.
"""

from partree.kernels.arrays import Bits, Bytes, Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, Packing, add_labels, entries_of, key_of, row_of
from partree.kernels.jit import inlined, kernel
from partree.kernels.routing import ListTests, entry_branch
from partree.kernels.scoring import LEFT, RIGHT


@kernel
def rows_taking(lists: NodeLists, tests: ListTests, branches: Ints, rows: Ints) -> int:
    """List the rows that take `branches[node]`, in the nodes that this attribute won.

    Returns their number. `rows` needs one spare item at its end.
    """
    n_rows, packing = 0, lists.packing
    for node in range(branches.size):
        if not tests.won[node]:
            continue
        entries, wanted = entries_of(lists, node), branches[node]
        if tests.subsets.starts[node] < tests.subsets.starts[node + 1]:  # a categorical test
            for entry in entries:
                rows[at(n_rows)] = row_of(entry, packing)
                n_rows += entry_branch(tests, node, key_of(entry, packing)) == wanted
            continue
        n_present = _count_below(entries, packing, tests.missing_key)
        n_left = _count_below(entries[:n_present], packing, tests.first_right_key[node])
        missing = entries[n_present:] if tests.missing_branch[node] == wanted else entries[:0]
        for part in (entries[:n_left] if wanted == LEFT else entries[n_left:n_present], missing):
            taking = rows[n_rows:]
            for i in range(part.size):
                taking[i] = row_of(part[i], packing)
            n_rows += part.size
    return n_rows


@kernel
def mark_rows(rows: Ints, probe: Bits) -> None:
    for i in range(rows.size):
        probe[at(rows[i] >> 3)] |= 1 << (rows[i] & 7)


@kernel
def list_enquiries(
    lists: NodeLists, tests: ListTests, child_pairs: IntTable, positions: Ints, branches: Bytes
) -> int:
    """List the positions of the entries whose branch ScalParC must ask for, and count them.

    Entries of the nodes that this attribute won know theirs, which goes to `branches`. A node with
    no open child needs none.
    """
    n_positions = 0
    for node in range(child_pairs.shape[0]):
        for position in range(lists.starts[node], lists.starts[node + 1]):
            if tests.won[node]:
                key = key_of(lists.entries[at(position)], lists.packing)
                branches[at(position)] = entry_branch(tests, node, key)
            elif max(child_pairs[node, LEFT], child_pairs[node, RIGHT]) >= 0:
                positions[at(n_positions)] = position
                n_positions += 1
    return n_positions


@kernel
def split_lists(
    lists: NodeLists,
    probe: Bits,
    marked_branch: Ints,
    child_pairs: IntTable,
    spare: Entries,
    new_starts: Offsets,
    new_counts: Counts,
) -> None:
    """Split each node's list between its children, stably and in place, and drop closed ones.

    before  | a1 b1 a2 a3 b2 | c1 d1 c2 |      d is closed
    after   | a1 a2 a3 | b1 b2 | c1 c2 |

    A row whose bit is set in `probe` takes its node's `marked_branch`. If `marked_branch` is empty,
    `probe` has a byte for each entry instead, with its branch.

    `new_starts` gets where each open child starts. `new_counts`, unless it is empty, gets their
    class counts while their entries are in cache.
    """
    whole = lists.entries
    end = 0  # of the children that are written so far
    new_starts[0] = 0
    for node in range(child_pairs.shape[0]):
        left_child, right_child = child_pairs[node, LEFT], child_pairs[node, RIGHT]
        if left_child < 0 and right_child < 0:
            continue
        entries, lefts = entries_of(lists, node), whole[end:]
        if marked_branch.size:
            flip = marked_branch[node] == LEFT
            n_right = partition(entries, lists.packing, probe, flip, lefts, spare)
        else:
            branches, n_right = probe[lists.starts[node] :], 0
            for i in range(entries.size):
                lefts[at(i - n_right)] = spare[at(n_right)] = entries[i]
                n_right += branches[i]
        if left_child >= 0:
            end += entries.size - n_right
            new_starts[left_child + 1] = end
        if right_child >= 0:
            rights = whole[end:]
            for i in range(n_right):
                rights[i] = spare[i]
            end += n_right
            new_starts[right_child + 1] = end
        for child in (left_child, right_child):
            if 0 <= child < new_counts.shape[0]:
                child_entries = whole[new_starts[child] : new_starts[child + 1]]
                add_labels(child_entries, lists.packing, new_counts[child])


@inlined
def partition(
    entries: Entries, packing: Packing, probe: Bits, flip: bool, kept: Entries, out: Entries
) -> int:
    """Stable partition: move the rows marked in `probe` to `out`, or the unmarked ones if `flip`.

    The others go to `kept`, which may start at or before `entries`. Returns the number moved.
    """
    n_moved = 0
    for i in range(entries.size):
        entry = entries[i]
        row = row_of(entry, packing)
        # Writing to both sides and advancing one avoids a branch that cannot be predicted.
        kept[at(i - n_moved)] = entry
        out[at(n_moved)] = entry
        n_moved += (probe[at(row >> 3)] >> (row & 7) & 1) ^ flip
    return n_moved


@inlined
def _count_below(entries: Entries, packing: Packing, key: int) -> int:
    """Count the sorted entries whose keys are below `key`, by bisection."""
    low, high = 0, entries.size
    while low < high:
        middle = (low + high) >> 1
        if key_of(entries[middle], packing) < key:
            low = middle + 1
        else:
            high = middle
    return low
