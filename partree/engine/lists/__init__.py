"""Attribute lists: sorted across ranks, searched for splits, and routed through them."""
