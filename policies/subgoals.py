"""Subgoals, and the spaces that they lie in. A subgoal is an offset from the agent's position in its space."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Subgoals
from echelon.policies.loading import load_model
from echelon.policies.mlp import Weights

Locate = Callable[[Array], Array]  # from observations [..., observation_size] to positions [..., size]


def carry(subgoal: Array, before: Array, after: Array) -> Array:
    """Returns g′ = s + g − s′: the offset from `after` to the place that `subgoal` pointed at from `before`."""
    return subgoal + (before - after)


class LevelColumns(NamedTuple):
    """The columns of replay that hold the subgoals which one level sets, and mark the steps at which it sets them."""

    subgoal: str = "subgoal"
    decision: str = "decision"

    @staticmethod
    def of(level: str) -> LevelColumns:
        """Returns the columns that are named after a level."""
        return LevelColumns(f"subgoal.{level}", f"decision.{level}")


@dataclass(frozen=True)
class SubgoalSpace(ABC):
    """A space in which each observation has a position of `size` numbers. Subgoals lie within ±reach on each axis."""

    size: int
    reach: float

    drifts: ClassVar[bool] = False  # an observation's position changes as training goes on

    @abstractmethod
    def locator(self, weights: Weights) -> Locate:
        """Returns the function that gives the positions of observations, under these weights."""

    def tracked_entries(self, observation_size: int) -> tuple[int, ...]:
        """Returns the observation entries that a window has to track for `tracked_positions`."""
        return tuple(range(observation_size))

    def tracked_positions(self, track: Array, weights: Weights) -> Array:
        """Returns the positions [n, c, size] along windows that track `tracked_entries`."""
        return self.locator(weights)(track)


@dataclass(frozen=True)
class EntrySpace(SubgoalSpace):
    """Some entries of the observation, such as a robot's x and y."""

    entries: tuple[int, ...]

    def locator(self, weights: Weights) -> Locate:
        entries = np.array(self.entries)
        return lambda observations: observations.take(entries, axis=-1)

    def tracked_entries(self, observation_size: int) -> tuple[int, ...]:
        return self.entries

    def tracked_positions(self, track: Array, weights: Weights) -> Array:
        return track


@dataclass(frozen=True)
class FunctionSpace(SubgoalSpace):
    """A fixed function from observations [n, observation_size] to positions [n, size]."""

    function: Callable[[Array], Array]

    def locator(self, weights: Weights) -> Locate:
        return _for_any_shape(self.function)


@dataclass(frozen=True)
class LearnedSpace(SubgoalSpace):
    """The outputs of one of the method's networks, whose inputs are observations."""

    network: str

    drifts: ClassVar[bool] = True

    def locator(self, weights: Weights) -> Locate:
        return _for_any_shape(load_model(weights[self.network]))


def as_space(space: SubgoalSpace | Subgoals) -> SubgoalSpace:
    """Returns a space as it is, and a task's `subgoals` as a space."""
    if isinstance(space, SubgoalSpace):
        return space
    return EntrySpace(len(space.position), space.reach, space.position)


def _for_any_shape(function: Callable[[Array], Array]) -> Locate:
    def locate(observations: Array) -> Array:
        rows = observations.reshape(-1, observations.shape[-1]).copy()  # the function may change what it is given
        positions = np.array(function(rows), np.float32)
        return positions.reshape(*observations.shape[:-1], -1)

    return locate
