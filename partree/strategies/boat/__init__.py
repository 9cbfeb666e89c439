"""BOAT's parts: a coarse tree from a sample, one scan that fills it, and its verification."""
