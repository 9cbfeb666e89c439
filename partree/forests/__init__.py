"""Random forests: many exact trees, each from a sample of the rows and a few columns a node.

samples        the rows that a tree draws, and what both ways of growing it share
drawn_columns  the columns that a node draws, and subtrees that are grown with them
by_trees       ranks and threads take whole trees, if the table fits each rank
by_rows        otherwise all ranks grow each tree, from their own rows
voting         what the trees predict together
permuting      importance, by shuffling a column among the rows that a tree did not see
forest_file    the stored form
saved_trees    the checkpoint
"""
