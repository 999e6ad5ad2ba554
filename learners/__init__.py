"""Algorithms, the views that feed them, and the learner that runs them."""
