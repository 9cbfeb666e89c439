"""SPRINT's probe structure, one bit for each row, and the splitting of lists through it."""

from partree.kernels.arrays import Bits, Counts, Entries, Ints, IntTable, Offsets, at
from partree.kernels.entries import NodeLists, Packing, add_labels, key_of, row_of, section_of
from partree.kernels.jit import inlined, kernel
from partree.kernels.routing import ListTests, entry_branch
from partree.kernels.scoring import LEFT, RIGHT


@kernel
def rows_taking(lists: NodeLists, tests: ListTests, branches: Ints, rows: Ints) -> int:
    """List the rows that take `branches[node]`, in the nodes that this attribute won.

    Returns their number. `rows` needs one spare place at its end.
    """
    n_rows, packing = 0, lists.packing
    for node in range(branches.size):
        if not tests.won[node]:
            continue
        section, wanted = section_of(lists, node), branches[node]
        if tests.subsets.starts[node] < tests.subsets.starts[node + 1]:
            for entry in section:
                rows[at(n_rows)] = row_of(entry, packing)
                n_rows += entry_branch(tests, node, key_of(entry, packing)) == wanted
            continue
        present = _count_below(section, packing, tests.missing_key)
        cut = _count_below(section[:present], packing, tests.first_right_key[node])
        absent = section[present:] if tests.missing_branch[node] == wanted else section[:0]
        for part in (section[:cut] if wanted == LEFT else section[cut:present], absent):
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
    lists: NodeLists, tests: ListTests, child_slots: IntTable, places: Ints, branches: Bits
) -> int:
    """List the places of the entries whose branch must be asked for, and return their number.

    Entries of the nodes that this attribute won know theirs, which goes to `branches`.
    """
    n_places = 0
    for node in range(child_slots.shape[0]):
        for place in range(lists.starts[node], lists.starts[node + 1]):
            if tests.won[node]:
                key = key_of(lists.entries[at(place)], lists.packing)
                branches[at(place)] = entry_branch(tests, node, key)
            elif max(child_slots[node, LEFT], child_slots[node, RIGHT]) >= 0:
                places[at(n_places)] = place
                n_places += 1
    return n_places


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

    before  | a1 b1 a2 a3 b2 | c1 d1 c2 |      d is closed
    after   | a1 a2 a3 | b1 b2 | c1 c2 |

    If `marked_branch` is empty, `probe` has a byte for each entry, with its branch. Unless
    `new_counts` has no rows, it gets the children's class counts while they are in cache.
    """
    entries, end = lists.entries, 0
    new_starts[0] = 0
    for node in range(child_slots.shape[0]):
        left_slot, right_slot = child_slots[node, LEFT], child_slots[node, RIGHT]
        if left_slot < 0 and right_slot < 0:
            continue
        section, lefts = section_of(lists, node), entries[end:]
        if marked_branch.size:
            flip = marked_branch[node] == LEFT
            n_right = partition(section, lists.packing, probe, flip, lefts, spare)
        else:
            branches, n_right = probe[lists.starts[node] :], 0
            for i in range(section.size):
                lefts[at(i - n_right)] = spare[at(n_right)] = section[i]
                n_right += branches[i]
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


@inlined
def partition(
    section: Entries, packing: Packing, probe: Bits, flip: bool, stay: Entries, go: Entries
) -> int:
    """Marked rows go, or with `flip` stay. Counts those that go. `stay` may start at `section`."""
    n_gone = 0
    for i in range(section.size):
        entry = section[i]
        row = row_of(entry, packing)
        # Writing to both sides and advancing one avoids a branch that cannot be predicted.
        stay[at(i - n_gone)] = entry
        go[at(n_gone)] = entry
        n_gone += (probe[at(row >> 3)] >> (row & 7) & 1) ^ flip
    return n_gone


@inlined
def _count_below(section: Entries, packing: Packing, key: int) -> int:
    low, high = 0, section.size
    while low < high:
        middle = (low + high) >> 1
        if key_of(section[middle], packing) < key:
            low = middle + 1
        else:
            high = middle
    return low
