"""Pruning methods: a tree in, a tree out. docs/pruning.md describes each.

settings.py checks the options, and methods.py calls the method that they name. Most methods give
each node a cost, and leave the rest to cheapest.py. To *close* a node is to make it a leaf.
"""
