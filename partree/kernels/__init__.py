"""Compiled loops: arrays in, arrays out, with no MPI, files or clocks.

A *kernel* is a function that Python calls, and a *helper* is one that only kernels call (jit.py).
Neither allocates, so the caller passes in all outputs and working memory. To *improve* `best` is to
replace a node's best split wherever a better one is found.

Words that all the files use:

amounts    a row's target and weight, as integers (sums/)
`at(i)`    `i` as an unsigned index, which is faster. Read `x[at(i)]` as `x[i]`
code       a category's number. In buckets/, also a 16-bit stand-in for a numeric value
counts     a node's rows by class. With weights or a numeric target it has *sums* instead
           (sums/words.py), and a loop over `label` then runs over their int64 *words*
entry      one row of an attribute list: a key, a label and a row id, in an int64 (entries.py)
key        a value's index among its column's sorted distinct values, or a category's code
members    a categorical split, as rows of (node, code, branch): one for each category in the node
open node  a node that may still split. In a level, `node` is its number among the open ones
place      an index in a short list, most often that of a column among those in hand
present    not missing
room       working memory
section    the part of a sorted attribute list that one rank holds
slot       a row of a count table: the counts of one value, or of one bucket of values
total      the counts of a whole node. `left` has those of a split's left side

criteria.py explains `by_criterion`, by which one kernel serves both counts and sums.
"""
