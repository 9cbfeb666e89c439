"""Load training data: from sources to this rank's `Shard`.

Start at `load_shard` in shards.py. It takes these steps, on all ranks together:

1. shares.py opens this rank's *share*: the rows that it will read. copies.py checks that the ranks
   see the same files, dealing.py divides them, and roles.py says what each column is for.
2. passes.py surveys the cells. Rank 0 then gives the *verdict*: how each column is read.
3. chunks.py converts each batch of cells to a *chunk*, with category numbers of its own.
4. inventory.py lists the categories that each rank found, and rank 0 makes the schema from them.
5. encoding.py gives the chunks the schema's codes, and stores them as the shard's blocks.

inspection.py surveys the columns on one process, for `partree inspect`.
"""
