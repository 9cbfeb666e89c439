"""All that the engine's kernels ask of a criterion, but for the search among subsets.

Each operation has two forms, and the kernel that calls it gets one when it is compiled:

- for plain classes, a node has int32 class counts, and a list entry carries its label;
- for weights and numbers, a node has int64 sums, and an entry's row id leads to its amounts.

So unweighted classification pays nothing for the other criteria.
"""

from partree.kernels import scoring as class_counts
from partree.kernels import sweeps
from partree.kernels.arrays import Entries, NodeCounts, Sums, at
from partree.kernels.buckets import bounds
from partree.kernels.entries import Packing, add_labels, label_of, row_of
from partree.kernels.jit import by_criterion, inlined
from partree.kernels.scoring import Scoring
from partree.kernels.sums import sweeps as summed_sweeps
from partree.kernels.sums import words
from partree.kernels.sums.bounds import bound_sums
from partree.kernels.sums.gains import score_sums


@inlined
def _rows_in_sums(sums: Sums) -> int:
    return int(sums[words.ROWS])


@inlined
def _has_two_classes(scoring: Scoring, counts: NodeCounts) -> bool:
    majority = 0
    for label in range(counts.size):
        majority = max(majority, counts[label])
    return majority < class_counts.rows_in(counts)


@inlined
def _has_mixed_sums(scoring: Scoring, sums: Sums) -> bool:
    return words.is_mixed(scoring.summed.layout, sums)


@inlined
def _add_label(scoring: Scoring, entry: int, packing: Packing, counts: NodeCounts) -> None:
    counts[at(label_of(entry, packing))] += 1


@inlined
def _add_amounts(scoring: Scoring, entry: int, packing: Packing, sums: Sums) -> None:
    words.add_row(scoring.summed, row_of(entry, packing), sums)


@inlined
def _add_labels(scoring: Scoring, entries: Entries, packing: Packing, counts: NodeCounts) -> None:
    add_labels(entries, packing, counts)


@inlined
def _clear_label(scoring: Scoring, entry: int, packing: Packing, counts: NodeCounts) -> None:
    counts[label_of(entry, packing)] = 0


@inlined
def _clear_sums(scoring: Scoring, entry: int, packing: Packing, sums: Sums) -> None:
    for word in range(sums.size if sums[words.ROWS] else 0):
        sums[word] = 0


rows_in = by_criterion(class_counts.rows_in, _rows_in_sums)
#: Whether a node's rows have different targets.
is_mixed = by_criterion(_has_two_classes, _has_mixed_sums)
add_entry = by_criterion(_add_label, _add_amounts)
add_entries = by_criterion(_add_labels, summed_sweeps.add_entries)
#: Once this is called for each entry that was added, the counts are all zero.
clear_entry = by_criterion(_clear_label, _clear_sums)
score_split = by_criterion(sweeps.score_counts, score_sums)
best_cut = by_criterion(sweeps.best_class_cut, summed_sweeps.best_summed_cut)
score_bound = by_criterion(bounds.score_bound, bound_sums)
