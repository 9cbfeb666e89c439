"""One file for each stored format, with `samples(folder)` and `QUICK_INPUTS`: see harness.py."""
