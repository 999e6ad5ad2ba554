"""A flat agent's view: steps toward the task's reward."""

from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.spaces import DiscreteActions
from echelon.envs.task import Task
from echelon.learners.interfaces import Transitions
from echelon.learners.settings import TaskStepsSettings
from echelon.learners.views.rewards import discounted_sum, task_rewards, task_window_spec
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class TaskSteps:
    """A flat agent's n-step transitions, on `steps` steps of the task's reward."""

    task: Task
    inputs: Inputs
    settings: TaskStepsSettings
    steps: int
    action_range: float = 1  # the stored action that an output of 1 stands for

    @property
    def cut(self) -> WindowSpec:
        return task_window_spec(self.task, self.settings, self.steps, "action")

    @property
    def sizes(self) -> tuple[int, int]:
        actions = self.task.actions
        return self.inputs.size, actions.count if isinstance(actions, DiscreteActions) else actions.size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        settings = self.settings
        goal, next_goal, rewards, discount = task_rewards(self.task, settings, windows, rng)
        if settings.discount_once:
            reward = discounted_sum(rewards, windows.steps, gamma=1)
            discount = settings.gamma * discount
        else:
            reward = discounted_sum(rewards, windows.steps, settings.gamma)
            discount = settings.gamma**windows.steps * discount
        return Transitions(
            inputs=self.inputs(windows.first["observation"], goal),
            action=self._action(windows.first["action"]),
            reward=settings.reward_scale * reward,
            discount=discount,
            next_inputs=self.inputs(windows.last["observation"], next_goal),
        )

    def _action(self, stored: Array) -> Array:
        if isinstance(self.task.actions, DiscreteActions):
            return stored.reshape(-1, 1)
        return stored / self.action_range
