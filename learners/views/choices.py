"""What a high level is taken to have chosen at the start of a window: the action in its `Decisions`.

Each choice names the `column` that it reads at the first step, and any that it reads at `every` step.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Subgoals
from echelon.learners.views.correction import candidate_subgoals, likeliest_subgoal
from echelon.policies.inputs import Inputs
from echelon.policies.loading import load_model
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows


@dataclass(frozen=True)
class StoredOption:
    """The number [n, 1] of the option that acted, out of `size` options."""

    size: int

    column: ClassVar[str] = "member"
    every: ClassVar[tuple[str, ...]] = ()

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first["member"][:, None]


@dataclass(frozen=True)
class StoredSubgoal:
    """The subgoal [n, d] that was set, scaled to within ±1."""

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
        low = load_model(weights[self.low])

        def low_level(observation: Array, subgoal: Array) -> Array:
            return self.action_range * low.actions(self.low_inputs(observation, subgoal))[0]

        observations = windows.every["observation"]
        positions = observations[..., self.space.position]
        moved = windows.last["observation"][:, self.space.position] - positions[:, 0]
        candidates = candidate_subgoals(windows.first["subgoal"], moved, self.space.reach, rng)
        actions = windows.every["action"]
        subgoal = likeliest_subgoal(candidates, low_level, observations, positions, actions, windows.steps)
        return subgoal / self.space.reach
