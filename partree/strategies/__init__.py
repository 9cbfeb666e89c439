"""Where the data lives and what is sent: one file for each algorithm."""
