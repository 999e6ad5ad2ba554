"""Seeing runs through: finding room, starting attempts, and starting again after a failure."""
