"""Formulas for each algorithm's traffic, from a run's shape alone. docs/costs.md derives them."""
