"""The criteria for rows that have a weight, or a number as their target.

Such a row has *amounts*: its target and its weight, which were rounded once to integers. In place
of class counts a node has exact *sums* of those, so the order of adding cannot matter. `words`
lays the sums out, and ../criteria.py is where the engine meets these criteria.
"""
