"""Recorded episodes as a table: `dataset.py` is what a method sees, and each kind of source has a file."""
