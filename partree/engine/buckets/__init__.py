"""The counting engine: exact cuts from counts, with no sort of the columns.

1. Code. Each cell gets a 16-bit code, by a monotone map that is drawn from a sample (`coding`,
   `table`). Any monotone map gives the same tree.
2. Count. A *bucket* is a run of codes. Each open node has a table of class counts by column and
   bucket, whose resolution suits its size (`plans`).
3. Search. A node's *owner* adds up the ranks' tables, scores the cuts between buckets, and bounds
   the cuts inside them. A bucket whose bound reaches the best score is *live* (`search`).
4. Refine. The live buckets' values are pulled out of the columns. Large buckets are counted again
   in parts. Small ones go to the owner, which sorts them and tries every cut (`refining`).
5. Move. Each row's record goes to its child, within its own block (`levels`).

A node that is too small for tables to pay is left to sorted lists (`growing`).
"""
