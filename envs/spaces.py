"""Action spaces. Agents act within ±1 or by number, and a space turns that into what the environment takes."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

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

    @property
    def bounds(self) -> list[Any]:
        """The environment's lowest and highest action, as a run records them."""
        return [self.low.ravel().tolist(), self.high.ravel().tolist()]

    def from_environment(self, actions: Array) -> Array:
        """Maps n of the environment's actions onto an agent's [n, size]. One beyond the bounds is beyond ±1."""
        low = self.low.ravel().astype(np.float64)
        high = self.high.ravel().astype(np.float64)
        half_width = np.where(high > low, (high - low) / 2, 1)
        return (actions.reshape(len(actions), -1) - (low + high) / 2) / half_width

    def for_environment(self, action: Array) -> Array:
        """Maps one action of an agent onto the environment's bounds and shape."""
        return to_bounds(action, self.low, self.high)

    def each_for_environment(self, actions: Array) -> Iterable[Array]:
        """Does `for_environment` for n actions at once."""
        shape = (len(actions), *self.low.shape)
        return to_bounds(actions, np.broadcast_to(self.low, shape), np.broadcast_to(self.high, shape))

    def random(self, rng: np.random.Generator, rows: int) -> Array:
        """Draws an agent's actions [rows, size], uniformly."""
        return rng.uniform(-1, 1, (rows, self.size))

    def extremes(self) -> Array:
        """Returns an agent's largest action and its smallest, [2, size]."""
        return np.array([np.ones(self.size), -np.ones(self.size)])


@dataclass(frozen=True)
class DiscreteActions:
    """A choice among `count` actions. An agent numbers them from 0, and the environment from `start`."""

    count: int
    start: int = 0

    @property
    def size(self) -> int:
        """The numbers in one action, which is 1."""
        return 1

    @property
    def bounds(self) -> list[Any]:
        """The environment's first and last action, as a run records them."""
        return [self.start, self.start + self.count - 1]

    def from_environment(self, actions: Array) -> Array:
        """Returns an agent's numbers [n] for n of the environment's actions."""
        return actions.reshape(len(actions)).astype(np.int64) - self.start

    def for_environment(self, action: Array) -> Any:
        """Returns the environment's number for one action of an agent."""
        return self.start + int(action)

    def each_for_environment(self, actions: Array) -> Iterable[Any]:
        """Does `for_environment` for n actions at once."""
        return map(self.for_environment, actions)

    def random(self, rng: np.random.Generator, rows: int) -> Array:
        """Draws an agent's actions [rows], uniformly."""
        return rng.integers(self.count, size=rows)

    def extremes(self) -> Array:
        """Returns an agent's last action and its first, [2]."""
        return np.array([self.count - 1, 0])


@dataclass(frozen=True)
class JointActions(DiscreteActions):
    """Several choices at once, as in a `MultiDiscrete`. An agent picks one of their `count` combinations."""

    combinations: Array = field(kw_only=True, compare=False, repr=False)  # [count, ...], as the environment takes them

    def for_environment(self, action: Array) -> Array:
        return self.combinations[int(action)].copy()

    def from_environment(self, actions: Array) -> Array:
        numbers = {tuple(each.ravel().tolist()): number for number, each in enumerate(self.combinations)}
        return np.array([numbers.get(tuple(each.ravel().tolist()), self.count) for each in actions])


ActionSpace = ContinuousActions | DiscreteActions


def described_bounds(bounds: list[Any]) -> str:
    """Returns words for an action space's `bounds`."""
    low, high = bounds
    if isinstance(low, int):
        return f"the discrete actions {low} to {high}"
    return f"actions from [{', '.join(f'{each:g}' for each in low)}] to [{', '.join(f'{each:g}' for each in high)}]"


def to_bounds(action: Array, low: Array, high: Array) -> Array:
    """Maps a flat action within ±1 onto [low, high]. Both ends are reached exactly, and never passed."""
    share = (action.reshape(low.shape).astype(np.float64) + 1) / 2
    return np.clip((1 - share) * low + share * high, low, high).astype(low.dtype)
