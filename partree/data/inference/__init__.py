"""Decide what a column's cells mean, and convert them to numbers or category codes.

Start at `infer_readings` in kinds.py. The steps are:

1. pieces.py yields a source's cells, with those that --na names made missing.
2. survey.py counts the cells that fit each spelling (spellings.py, units.py, moments.py).
3. kinds.py chooses each column's reading from the surveys of all ranks.
4. ordered.py converts numbers and times to floats. words.py and categories.py convert the rest
   to codes.
5. doubts.py warns if the result looks like a mistake.

The terms:

- Kind: numeric, datetime, time or categorical. The first three are *ordered*.
- Spelling: one way to write numbers or times in text, such as 1.234,5 or day/month/year.
- Survey: the evidence about one column, which adds up over batches and ranks.
- Reading: the decision about one column: its kind and its spelling.
- Word: a cell as text. A *mark* is a word that means missing.
- Typed source: one whose columns have types of their own, as Parquet's do and a CSV's do not.
"""
