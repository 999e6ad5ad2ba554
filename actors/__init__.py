"""Behaviours, and the collector that plays them."""

from .behaviours import Behaviour, Flat, Hierarchical, Mode, Start

__all__ = ["Behaviour", "Flat", "Hierarchical", "Mode", "Start"]
