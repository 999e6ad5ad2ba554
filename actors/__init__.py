"""Behaviours, and the collector that plays them."""

from echelon.actors.behaviours import Aim, Behaviour, Mode, Start
from echelon.actors.flat import Flat
from echelon.actors.hierarchical import Hierarchical
from echelon.actors.sampling import Sampling
from echelon.actors.stages import Playing, Stage
from echelon.policies.grid import Sketch

__all__ = ["Aim", "Behaviour", "Flat", "Hierarchical", "Mode", "Playing", "Sampling", "Sketch", "Stage", "Start"]
