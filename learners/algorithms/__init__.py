"""Algorithms: how a network's weights are updated."""
