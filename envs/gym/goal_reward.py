"""Judging relabelled goals with an outside environment's own `compute_reward` and `compute_terminated`."""

from __future__ import annotations

import weakref
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.instance import Copy, GymSpec
from echelon.envs.gym.subprocess_instance import open_copy


@dataclass(frozen=True)
class GoalFunction:
    """One of the environment's functions of an achieved and a desired goal, for any number of leading axes."""

    outside: GymSpec
    function: str
    batched: bool  # it takes many goals at once, as the convention asks

    @cached_property
    def _copy(self) -> Copy:
        copy = open_copy(self.outside)
        weakref.finalize(self, copy.close)
        return copy

    def __call__(self, achieved: Array, goal: Array) -> Array:
        return judged(self._copy, self.outside.id, self.function, self.batched, achieved, goal)


def judged(copy: Copy, name: str, function: str, batched: bool, achieved: Array, goal: Array) -> Array:
    achieved, goal = np.broadcast_arrays(achieved, goal)
    size = goal.shape[-1]
    values = copy.judge(function, achieved.reshape(-1, size), goal.reshape(-1, size), batched)
    if not np.isfinite(values).all():
        raise FloatingPointError(f"the {function} of {name} gave a non-finite reward")
    return values.reshape(achieved.shape[:-1])
