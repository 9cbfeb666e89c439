"""Check numeric targets, weights and exposures, and round them to integers.

First `usable_rows` in observations.py checks each batch, and drops rows with no target or weight.
Once all rows are read, `agree_on_rounding` in rounding.py chooses one rounding for all ranks.
"""
