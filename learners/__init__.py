"""Algorithms, the views that feed them, and the learner that runs them."""

from echelon.learners.interfaces import Algorithm, Transitions, View
from echelon.learners.network import Network, Setup
from echelon.learners.settings import FlatSettings, LowSettings, NetworkSettings
from echelon.learners.tally import Tally
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.learners.views.task_steps import TaskSteps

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
