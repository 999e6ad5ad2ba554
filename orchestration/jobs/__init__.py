"""Sending work to a cluster through the Ray Jobs API, and following it."""
