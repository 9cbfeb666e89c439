"""Random forests: many exact trees, each from a sample of the rows and a few columns a node.

growing      the table that all trees share, and one tree from it
voting       what the trees predict together
permuting    importance, by shuffling a column among the rows that a tree did not see
forest_file  the stored form
saved_trees  the checkpoint
"""
