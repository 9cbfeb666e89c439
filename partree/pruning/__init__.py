"""Pruning methods: a tree in, a tree out."""
