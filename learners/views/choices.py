"""What a high level is taken to have chosen at the start of a window."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Subgoals
from echelon.learners.views.correction import candidate_subgoals, likeliest_subgoal
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import NumpyMLP, Weights
from echelon.replay.windows import Windows


@dataclass(frozen=True)
class StoredOption:
    size: int

    column: ClassVar[str] = "member"
    every: ClassVar[tuple[str, ...]] = ()

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first["member"][:, None]


@dataclass(frozen=True)
class StoredSubgoal:
    space: Subgoals

    column: ClassVar[str] = "subgoal"
    every: ClassVar[tuple[str, ...]] = ()

    @property
    def size(self) -> int:
        return len(self.space.position)

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first["subgoal"] / self.space.reach


@dataclass(frozen=True)
class CorrectedSubgoal(StoredSubgoal):
    """The subgoal under which today's network `low` would most nearly have done what was stored."""

    low: str
    low_inputs: Inputs
    action_range: float

    every: ClassVar[tuple[str, ...]] = ("observation", "action")

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        low, space = NumpyMLP(weights[self.low]), self.space
        observations = windows.every["observation"]
        positions = observations[..., space.position]
        moved = windows.last["observation"][:, space.position] - positions[:, 0]
        subgoal = likeliest_subgoal(
            candidate_subgoals(windows.first["subgoal"], moved, space.reach, rng),
            lambda observation, offset: self.action_range * low.actions(self.low_inputs(observation, offset))[0],
            observations,
            positions,
            windows.every["action"],
            windows.steps,
        )
        return subgoal / space.reach
