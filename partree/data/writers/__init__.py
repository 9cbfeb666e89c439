"""Write tables as CSV or Parquet."""
