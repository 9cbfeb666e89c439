"""Turn files, databases and tables in memory into one agreed schema and each rank's encoded rows.

Start at `load_shard` in loading/shards.py. Training data takes these steps:

1. given.py gives a type to what the caller passed: `Paths`, a `Table` or a `Source`.
2. readers/ opens each file, database or table as a `Source` (source.py), which yields Arrow arrays.
3. loading/ gives each rank its rows, and reads them. On the way, inference/ decides whether each
   column holds numbers, times or categories, and targets/ rounds weights and numeric targets.
4. The result is a `Schema` (schema.py), the same on all ranks, and this rank's `Shard` (shard.py).

new_rows/ reads rows to predict, by a model's schema. writers/ writes predictions and other tables.

Three files work on a loaded shard: bins.py, grains.py and fingerprint.py. The rest serve several
steps: dialect.py (the flags for reading), limits.py, keys.py and pooling.py. agrawal.py generates
synthetic data.
"""
