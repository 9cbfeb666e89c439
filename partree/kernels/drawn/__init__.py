"""Grow a forest's tree, in which each node searches only the few columns that it draws.

growing      the depth-first loop: draw columns, search them, and part the node's rows
table        the table that all trees share, and one node's keys from it
sorting      sort one column of a small node, or the rows of a few buckets
buckets      search a large node by counts
slots        which bucket a key counts in
two_classes  faster counts and bounds for the commonest case, Gini with two classes
"""
