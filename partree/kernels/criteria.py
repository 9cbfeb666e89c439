"""All that the engine's kernels ask of a criterion, but for the search among subsets.

Each operation has two forms. `by_criterion` joins them under one name, and a kernel that calls it
gets one form or the other when it is compiled:

- for plain classes, a node has int32 class counts, and a list entry (entries.py) carries its label;
- for weights and numbers, a node has int64 sums, and an entry's row id leads to its amounts: the
  row's target and weight, as integers (sums/words.py).

So unweighted classification pays nothing for the other criteria. Both forms take the same
arguments, though one may not use them all.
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
def _has_several_classes(scoring: Scoring, counts: NodeCounts) -> bool:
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
    if sums[words.ROWS]:  # else an earlier entry has cleared them
        for word in range(sums.size):
            sums[word] = 0


#: The number of rows that some counts or sums cover.
rows_in = by_criterion(class_counts.rows_in, _rows_in_sums)
#: Whether a node's rows have different targets.
is_mixed = by_criterion(_has_several_classes, _has_mixed_sums)
#: Add one entry's row, or several, to some counts or sums.
add_entry = by_criterion(_add_label, _add_amounts)
add_entries = by_criterion(_add_labels, summed_sweeps.add_entries)
#: Once this is called for each entry that was added, the counts are all zero.
clear_entry = by_criterion(_clear_label, _clear_sums)
#: The score of a split, given its left side. It is -inf if a side is too small.
score_split = by_criterion(sweeps.score_counts, score_sums)
#: The first best cut in a run of sorted entries.
best_cut = by_criterion(sweeps.best_class_cut, summed_sweeps.best_summed_cut)
#: An upper bound on the scores of the cuts inside a bucket of values.
score_bound = by_criterion(bounds.score_bound, bound_sums)
