"""Numeric targets, weights and exposures: their checks, and their rounding to integers."""
