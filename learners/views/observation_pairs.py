"""A view for learning representations, such as a subgoal space: observations and those that follow them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import Task
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows, WindowSpec


class Pairs(NamedTuple):
    """The rows of `ObservationPairs`. They are drawn independently, so other rows serve as negative examples."""

    observation: Array  # [n, observation_size]
    action: Array  # [n, action_size], which was taken there
    next_observation: Array  # `steps` later, or the episode's last
    later_observation: Array  # drawn uniformly from the rest of the episode


@dataclass(frozen=True)
class ObservationPairs:
    """The view of a network that maps an observation to so many `outputs`, and learns from what comes after it.

    A batch has `observation`, the `action` taken there, the `next_observation` so many `steps` later, and a
    `later_observation` from anywhere in the rest of the episode.
    """

    task: Task
    outputs: int
    steps: int = 1

    def __post_init__(self) -> None:
        if self.outputs < 1 or self.steps < 1:
            raise InputError(
                f"ObservationPairs needs at least 1 output and 1 step, not {self.outputs} and {self.steps}"
            )

    @property
    def cut(self) -> WindowSpec:
        return WindowSpec(self.steps, first=("observation", "action"), last=("observation",), later=("observation",))

    @property
    def sizes(self) -> tuple[int, int]:
        return self.task.observation_size, self.outputs

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Pairs:
        return Pairs(
            observation=windows.first["observation"],
            action=windows.first["action"],
            next_observation=windows.last["observation"],
            later_observation=windows.later["observation"],
        )
