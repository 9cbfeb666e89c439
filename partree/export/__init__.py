"""A tree in other forms: one file for each format."""
