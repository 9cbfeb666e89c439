"""BOAT's parts: a coarse tree from a sample, one scan that fills it, and its verification.

algorithm.py explains the method, and defines its words.
"""
