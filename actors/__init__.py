"""Behaviours, and the collector that plays them."""
