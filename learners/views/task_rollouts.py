"""An on-policy agent's view: the newest round's episodes, on the task's reward."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from echelon.core.errors import InputError
from echelon.envs.spaces import ContinuousActions, DiscreteActions
from echelon.envs.task import Task
from echelon.learners.interfaces import Rollout
from echelon.learners.settings import RewardSettings
from echelon.learners.views.rewards import check_progress_allowed, distance_rewards
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class TaskRollouts:
    """Turns the episodes of the behaviour `Sampling` into a `Rollout` for PPO.

    The reward is the task's own if it is `plain`. With `progress` it pays for getting nearer to the task's goal.
    """

    task: Task
    inputs: Inputs
    reward: Literal["progress", "plain"] = "plain"

    def __post_init__(self) -> None:
        if self.reward == "progress" and not self.task.goals:
            raise InputError(f'{self.task.name} has no goals, so reward must be "plain"')
        if self.reward == "progress":
            check_progress_allowed(self.task)

    @property
    def continuous(self) -> bool:
        """Whether the task's actions are continuous, so that PPO's policy is Gaussian."""
        return isinstance(self.task.actions, ContinuousActions)

    @property
    def cut(self) -> WindowSpec:
        first = "observation", "goal", "sample", "reward", "remaining"
        track = self.task.goals.achieved if self.task.goals else ()
        return WindowSpec(1, first=first, last=("observation", "goal"), track=track)

    @property
    def sizes(self) -> tuple[int, int]:
        actions = self.task.actions
        return self.inputs.size, actions.count if isinstance(actions, DiscreteActions) else actions.size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Rollout:
        first = windows.first
        is_last = first["remaining"] == 1
        observations = np.concatenate([first["observation"], windows.last["observation"][is_last]])
        goals = np.concatenate([first["goal"], windows.last["goal"][is_last]])
        reward = first["reward"]
        if self.reward == "progress":
            reward = distance_rewards(windows.track, first["goal"], RewardSettings(reward="progress"))[:, 0]
        return Rollout(
            inputs=[self.inputs(observations, goals)],
            action=first["sample"],
            reward=reward,
            discount=windows.discount,
            remaining=first["remaining"],
        )
