"""The run folder, and the errors, settings types and random numbers that all packages share."""
