"""Scoring relabelled goals with a Gymnasium environment's own `compute_reward` and `compute_terminated`."""

import weakref
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec


@dataclass(frozen=True)
class GoalFunction:
    """One of the environment's functions of an achieved and a desired goal, for any number of leading axes."""

    spec: GymSpec
    function: str
    batched: bool  # it takes many goals at once, as the convention asks

    @cached_property
    def _copy(self) -> EnvCopy:
        copy = open_copy(self.spec)
        weakref.finalize(self, copy.close)
        return copy

    def __call__(self, achieved: Array, goal: Array) -> Array:
        return call_on_goals(self._copy, self.spec.id, self.function, self.batched, achieved, goal)


def call_on_goals(copy: EnvCopy, name: str, function: str, batched: bool, achieved: Array, goal: Array) -> Array:
    """Returns the values [...] of one of a copy's functions, for goals [..., d]. `name` is the task's, for errors."""
    achieved, goal = np.broadcast_arrays(achieved, goal)
    size = goal.shape[-1]
    values = copy.call_on_goals(function, achieved.reshape(-1, size), goal.reshape(-1, size), batched)
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the {function} of {name} gave a non-finite reward")
    return values.reshape(achieved.shape[:-1])
