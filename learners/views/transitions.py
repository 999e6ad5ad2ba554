"""The views that give `Transitions`."""

from echelon.learners.views.decisions import Decisions
from echelon.learners.views.subgoal_steps import SubgoalSteps
from echelon.learners.views.task_steps import TaskSteps

__all__ = ["Decisions", "SubgoalSteps", "TaskSteps"]
