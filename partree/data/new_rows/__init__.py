"""Read rows to predict or to measure, with the columns and kinds that a model has decided.

Start at `FeatureReader` in features.py. It opens this rank's rows, has readings.py choose how each
column is spelt, and then yields batches of floats. kept.py copies the columns of --keep beside
them. one_record.py is a fast path for a single row.
"""
