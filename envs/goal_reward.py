"""Scoring relabelled goals with an outside environment's own `compute_reward`."""

from __future__ import annotations

import weakref
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..runs.errors import described, warn
from .outside_batch import Outside
from .task import Array


@dataclass(frozen=True)
class GoalReward:
    """The environment's `compute_reward`, for any number of leading axes."""

    outside: Outside
    batched: bool

    @cached_property
    def _compute(self) -> Any:
        env = self.outside.env()
        weakref.finalize(self, env.close)
        return env.get_wrapper_attr("compute_reward")

    def __call__(self, achieved: Array, goal: Array) -> Array:
        pairs = [each.reshape(-1, each.shape[-1]) for each in np.broadcast_arrays(achieved, goal)]
        if self.batched:
            rewards = self._compute(*pairs, np.full(len(pairs[0]), {}))
        else:
            rewards = [self._compute(*pair, {}) for pair in zip(*pairs, strict=True)]
        if not np.isfinite(rewards).all():
            raise FloatingPointError(f"the compute_reward of {self.outside.spec.id} gave a non-finite reward")
        return np.asarray(rewards, np.float32).reshape(achieved.shape[:-1])


def goal_reward(outside: Outside, achieved: Array, goals: Array) -> GoalReward | None:
    """Score whole batches if that gives the same rewards as one goal at a time, as the convention asks.

    None if the reward cannot be had without the step's `info`, which replay does not store.
    """
    try:
        expected = GoalReward(outside, batched=False)(achieved, goals)
    except FloatingPointError:
        raise
    except Exception as error:
        warn(f"No goal of {outside.spec.id} is replaced, since its compute_reward failed: {described(error)}")
        return None
    batched = False
    with suppress(Exception):
        batched = np.allclose(GoalReward(outside, batched=True)(achieved, goals), expected)
    return GoalReward(outside, batched)  # a fresh one holds no environment, so it can be sent
