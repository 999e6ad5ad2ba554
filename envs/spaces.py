"""Action spaces. Agents act within ±1 or by number, and a space turns that into what the environment takes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array


@dataclass(frozen=True, eq=False)
class ContinuousActions:
    """Vectors within bounds. An agent's action is flat, and lies within ±1."""

    low: Array
    high: Array

    @property
    def size(self) -> int:
        """The numbers in one action."""
        return self.low.size

    def for_environment(self, action: Array) -> Array:
        return to_bounds(action, self.low, self.high)


@dataclass(frozen=True)
class DiscreteActions:
    """The whole numbers from 0 up to `count`."""

    count: int

    @property
    def size(self) -> int:
        return 1

    def for_environment(self, action: Array) -> int:
        return int(action)


ActionSpace = ContinuousActions | DiscreteActions


def to_bounds(action: Array, low: Array, high: Array) -> Array:
    """Maps a flat action within ±1 onto [low, high]. Both ends are reached exactly, and never passed."""
    share = (action.reshape(low.shape).astype(np.float64) + 1) / 2
    return np.clip((1 - share) * low + share * high, low, high).astype(low.dtype)
