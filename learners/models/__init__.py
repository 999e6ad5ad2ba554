"""Models: the functions that algorithms train."""
