"""A model as one SELECT: in portable SQL, or in the dialect of one database."""
