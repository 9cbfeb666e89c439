"""The scaling lab: sweeps of training runs, formulas for their traffic, and reports on them."""
