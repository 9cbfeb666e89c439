"""Cross-validation, and the ways to part rows into folds."""
