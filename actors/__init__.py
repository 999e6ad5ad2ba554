"""Behaviours, and the collector that plays them."""

from .behaviours import Behaviour, Flat, Hierarchical, Mode, Start
from .stages import Playing, Stage

__all__ = ["Behaviour", "Flat", "Hierarchical", "Mode", "Playing", "Stage", "Start"]
