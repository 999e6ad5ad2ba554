"""The run folder: checkpoints, status, metrics, and migrations of older runs."""
