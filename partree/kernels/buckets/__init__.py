"""The kernels of the counting engine. engine/buckets/__init__.py explains the method.

cells       read the table's values where they lie
coding      turn rows into records of 16-bit codes
records     count records into tables, pull out the values of some, and move them to children
search      score the cuts between buckets, and find the buckets that could hold a better one
bounds      an upper bound on the cuts inside a bucket
settling    try every cut inside a small bucket
best_cuts   each node's best cut so far
categories  search the categorical columns
"""
