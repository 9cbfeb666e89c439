"""What cells mean: each column's kind, the spellings of numbers and dates, and categories."""
