"""Behaviours, and the collector that plays them."""

from echelon.actors.behaviours import Behaviour, Flat, Hierarchical, Mode, Start
from echelon.actors.stages import Playing, Stage

__all__ = ["Behaviour", "Flat", "Hierarchical", "Mode", "Playing", "Stage", "Start"]
