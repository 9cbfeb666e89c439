"""A model as one SELECT: in portable SQL, or in the dialect of one database.

Start at `statement.py`. `portable.py` leaves comparing to the database. The three dialects build on
`reading.py`, and read each cell as `predict` does.
"""
