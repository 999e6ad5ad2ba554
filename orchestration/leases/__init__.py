"""Which process may train a run."""
