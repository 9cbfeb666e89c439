"""Open what the user names as a `Source` (data/source.py), with one reader for each format.

Start at files.py: `find_files` expands folders, globs and URIs, and `open_file` picks the reader.

- Delimited text: delimited.py. header.py finds the header, text_bytes.py cuts the file into blocks
  at the row ends that text_rows.py finds, and text_cells.py parses each block.
- Workbooks: spreadsheets.py. It shares text_source.py with delimited text.
- Parquet: parquet.py. ARFF: arff.py, with java_dates.py.
- Databases: locations.py parses the URI, snapshots.py and connections.py hold one transaction, and
  databases.py selects the rows.
- Tables in memory: frames.py, with records.py, columns.py, objects.py and arrow_types.py.

Two wrappers go round a file's reader: partitions.py adds the columns of Hive's folder names, and
changes.py refuses a file that changes. table_formats.py refuses Delta Lake, Iceberg and Hudi.
"""
