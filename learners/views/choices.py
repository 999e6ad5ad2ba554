"""What a level is taken to have chosen at the start of a window: the action of its transitions."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.views.correction import candidate_subgoals, likeliest_subgoal
from echelon.policies.inputs import Inputs
from echelon.policies.loading import load_model
from echelon.policies.mlp import Weights
from echelon.policies.subgoals import LevelColumns, SubgoalSpace, carry
from echelon.policies.symmetric import see
from echelon.replay.windows import Windows, WindowSpec


class Choice(Protocol):
    """How a view finds the actions of its transitions in replay."""

    @property
    def size(self) -> int:
        """The number of the network's outputs."""

    def added_to(self, spec: WindowSpec) -> WindowSpec:
        """Returns windows that start where the choice was made, and also have the columns that it is read from."""

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        """Returns each window's choice."""


@dataclass(frozen=True)
class StoredOption:
    """The number [n, 1] of the option that acted, out of `size` options."""

    size: int

    def added_to(self, spec: WindowSpec) -> WindowSpec:
        return replace(spec, first=(*spec.first, "member"), at_decisions=True)

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first["member"][:, None]


@dataclass(frozen=True)
class StoredAction:
    """The action [n, size] that went to the motors, scaled to within ±1."""

    size: int
    action_range: float  # the stored action that an output of 1 stands for

    def added_to(self, spec: WindowSpec) -> WindowSpec:
        return replace(spec, first=(*spec.first, "action"))

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first["action"] / self.action_range


@dataclass(frozen=True)
class StoredSubgoal:
    """The subgoal [n, d] that a level set for the next `period` steps, scaled to within ±1.

    A learned space has drifted since then. So the way that the agent went in those steps is measured again in today's
    space, and only the offset that was still left is taken as it was stored. A subgoal that was reached thus keeps
    pointing at the same observation, and without drift the result is the stored subgoal.
    """

    space: SubgoalSpace
    period: int
    columns: LevelColumns

    @property
    def size(self) -> int:
        return self.space.size

    def added_to(self, spec: WindowSpec) -> WindowSpec:
        every = ("observation", self.columns.subgoal) if self.space.drifts else ()
        first = (*spec.first, self.columns.subgoal)
        return replace(spec, first=first, every=spec.every + every, at_decisions=self.columns.decision)

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return self.offsets(windows, weights) / self.space.reach

    def offsets(self, windows: Windows, weights: Weights) -> Array:
        """Returns the subgoals [n, d] in the units of today's space."""
        if not self.space.drifts:
            return windows.first[self.columns.subgoal]
        locate = self.space.locator(weights)
        last_held = np.arange(len(windows.steps)), np.minimum(windows.steps, self.period) - 1
        left = windows.every[self.columns.subgoal][last_held]
        end = locate(windows.every["observation"][last_held])
        start = locate(windows.first["observation"])
        return carry(left, end, start).clip(-self.space.reach, self.space.reach)


@dataclass(frozen=True)
class LevelBelow:
    """The level that pursues a subgoal: how to run its network, and where its actions are stored."""

    network: str
    inputs: Inputs
    column: str  # of its actions, which for a middle level are subgoals
    action_range: float  # the stored action that an output of 1 stands for
    period: int  # steps between its actions


@dataclass(frozen=True)
class CorrectedSubgoal:
    """The subgoal under which today's level below would most nearly have done what was stored."""

    stored: StoredSubgoal
    below: LevelBelow

    @property
    def size(self) -> int:
        return self.stored.size

    def added_to(self, spec: WindowSpec) -> WindowSpec:
        return self.stored.added_to(replace(spec, every=(*spec.every, "observation", self.below.column)))

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        below = self.below
        space = self.stored.space
        network = load_model(weights[below.network])
        locate = space.locator(weights)

        def low_level(observation: Array, subgoal: Array) -> Array:
            seen = see(below.inputs, observation, subgoal)
            return below.action_range * seen.to_robot(network.actions(seen.inputs)[0])

        observations = windows.every["observation"][:, :: below.period]
        actions = windows.every[below.column][:, :: below.period]
        positions = locate(observations)
        moved = locate(windows.last["observation"]) - positions[:, 0]
        candidates = candidate_subgoals(self.stored.offsets(windows, weights), moved, space.reach, rng)
        decisions = windows.periods(below.period)
        subgoal = likeliest_subgoal(candidates, low_level, observations, positions, actions, decisions)
        return subgoal / space.reach
