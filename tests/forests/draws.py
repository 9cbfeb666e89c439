"""A forest's draws as docs/forests.md defines them, in plain integers."""

import math

WORD = 2**64


def derived(key, number):
    bits = (key + (number + 1) * 0x9E3779B97F4A7C15) % WORD
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % WORD
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % WORD
    return bits ^ bits >> 31


def draws_of(seed, tree, rows):
    counts = []
    for row in range(rows):
        share, count = derived(derived(derived(seed, tree), 0), row) / WORD, 0
        while (share := share - math.exp(-1) / math.factorial(count)) >= 0:
            count += 1
        counts.append(count)
    return counts if any(counts) else [1] * rows


def columns_of(seed, tree, path, names):
    """All of them, in the order in which a node draws them. `path` is as in "LRL"."""
    key, names = derived(derived(seed, tree), 1), list(names)
    for side in path:
        key = derived(key, "LR".index(side))
    for turn in range(len(names)):
        other = turn + (derived(key, 2 + turn) >> 11) % (len(names) - turn)
        names[turn], names[other] = names[other], names[turn]
    return names
