"""Attribute lists: sorting them across ranks, searching them for splits, and splitting them.

attribute_list.py defines the words that these files share.
"""
