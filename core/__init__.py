"""What every other package builds on: errors, setting types, keyed randomness, storage and calls between workers."""
