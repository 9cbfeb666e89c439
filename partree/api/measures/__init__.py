"""Compare a model's predictions with the truth."""
