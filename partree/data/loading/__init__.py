"""From sources to a shard: which rows a rank reads, the passes over them, and their encoding."""
