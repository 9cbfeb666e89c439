"""Replay traced runs in SimGrid, on a cluster that is only described."""
