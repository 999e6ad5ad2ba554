"""One attempt at a run: its driver, its workers and the run loop."""
