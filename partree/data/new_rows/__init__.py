"""Read rows to predict or to measure, with the columns and kinds that a model has decided."""
