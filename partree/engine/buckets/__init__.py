"""The counting engine: exact cuts from counts, with no sort of the columns.

1. Code. Each cell gets a 16-bit *code*, by a map that keeps the order of values and is drawn from a
   sample (`coding`). Any such map gives the same tree. A row's id, label and codes are its *record*
   (`table`). A coded column's index among a record's codes is its *place*.
2. Count. A *bucket* is a run of one column's codes. Each open node has a *count table*, with one
   row of class counts, a *slot*, for each bucket of each column. The node's *plan* says which codes
   share a bucket, at a resolution that suits its size (`plans`).
3. Search. One rank, the node's *owner*, adds up all ranks' tables for it. It scores the cuts
   between buckets, and bounds the scores of cuts inside them. A bucket whose bound reaches the best
   score is *live* (`search`).
4. Refine. The live buckets' values are *pulled*: fetched from the columns. Large buckets are
   counted again in parts. Small ones go to the owner, which sorts them and tries every cut
   (`refining`).
5. Move. Each row's record goes to its child, within its own block (`nodes`).

`levels` runs steps 2 to 5 as a strategy of the level loop. A node that is too small for a table to
pay is finished with sorted lists: `choosing` says when, and `growing`, the entry point, does it.
"""
