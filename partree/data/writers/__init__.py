"""Write tables as CSV or Parquet.

Start at `write_table` in tables.py. It picks the format, and csv_text.py renders any CSV.
"""
