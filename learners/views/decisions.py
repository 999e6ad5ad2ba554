"""A high level's view: from one decision to some steps later."""

from dataclasses import dataclass

import numpy as np

from echelon.envs.task import Task
from echelon.learners.interfaces import Transitions
from echelon.learners.settings import DecisionsSettings
from echelon.learners.views.choices import Choice
from echelon.learners.views.rewards import discounted_sum, task_rewards, task_window_spec
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class Decisions:
    """A high level's transitions: from a decision to `steps` later, on the sum of rewards, discounted once."""

    task: Task
    inputs: Inputs
    settings: DecisionsSettings
    steps: int
    choice: Choice  # gives the transition's action

    @property
    def cut(self) -> WindowSpec:
        return self.choice.added_to(task_window_spec(self.task, self.settings, self.steps))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs.size, self.choice.size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        settings = self.settings
        goal, next_goal, rewards, discount = task_rewards(self.task, settings, windows, rng)
        exponent = self.steps / settings.gamma_steps if settings.gamma_steps else 1
        return Transitions(
            inputs=self.inputs(windows.first["observation"], goal),
            action=self.choice(windows, weights, rng),
            reward=settings.reward_scale * discounted_sum(rewards, windows.steps, gamma=1),
            discount=settings.gamma**exponent * discount,
            next_inputs=self.inputs(windows.last["observation"], next_goal),
        )
