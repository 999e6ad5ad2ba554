"""Algorithms, the views that feed them, and the learner that runs them."""

from .network import Algorithm, Network, Setup, Transitions, View
from .settings import FlatSettings, LowSettings, NetworkSettings
from .tally import Tally
from .views import SubgoalSteps, TaskSteps

__all__ = [
    "Algorithm",
    "FlatSettings",
    "LowSettings",
    "Network",
    "NetworkSettings",
    "Setup",
    "SubgoalSteps",
    "Tally",
    "TaskSteps",
    "Transitions",
    "View",
]
