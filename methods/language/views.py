"""How the controller and the generator read episodes of the rooms."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import MOVES, OBJECTS, Action, Floor, whole
from echelon.envs.rooms.instructions import fulfilled
from echelon.envs.rooms.layouts import first_states
from echelon.methods.language.policies import OUTPUTS, Scene, candidates, present, scene
from echelon.policies.mlp import Weights
from echelon.replay.windows import Windows, WindowSpec

# By MiniGrid's action. With a key in hand, picking up does nothing, so it stands for the two that our agents lack.
_MOVE = np.array([MOVES.tolist().index(action if action in MOVES else Action.PICK_UP) for action in Action.ALL])


class Rollout(NamedTuple):
    """n steps in the order in which they were played."""

    scene: Scene  # of the steps, and then of each episode's last state
    move: Array
    reward: Array
    discount: Array  # 0 where the task ended
    remaining: Array  # steps of the episode, this one included
    fulfilled: Array  # the instruction holds already


class Examples(NamedTuple):
    inputs: Sequence[Array]
    label: Array


@dataclass(frozen=True)
class _OfController:
    floor: Floor

    @property
    def scene_sizes(self) -> tuple[int, ...]:
        """The query's, the number of objects, each object's, and the rest's."""
        parts = scene(self.floor, _any_state(self.floor), np.zeros(1, int))
        return tuple(size for part in parts for size in part.shape[1:])

    @property
    def sizes(self) -> tuple[int, int]:
        return sum(self.scene_sizes[2:]), OUTPUTS


@dataclass(frozen=True)
class Rollouts(_OfController):
    learns_end: bool = False
    cut = WindowSpec(1, first=("observation", "goal", "action", "reward", "remaining"), last=("observation",))

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Rollout:
        first = windows.first
        states, instruction, ends = whole(first["observation"]), whole(first["goal"][:, 0]), first["remaining"] == 1
        lasts = whole(windows.last["observation"][ends])
        seen = scene(self.floor, np.vstack([states, lasts]), np.concatenate([instruction, instruction[ends]]))
        holds = (fulfilled(states) & (np.arange(OBJECTS) == instruction[:, None])).any(axis=1)
        return Rollout(seen, _MOVE[first["action"]], first["reward"], windows.discount, first["remaining"], holds)


@dataclass(frozen=True)
class ShownMoves(_OfController):
    cut = WindowSpec(1, first=("observation", "instruction", "action"), at_decisions=True)

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Examples:
        first = windows.first
        return Examples(scene(self.floor, whole(first["observation"]), first["instruction"]), _MOVE[first["action"]])


@dataclass(frozen=True)
class ShownInstructions:
    floor: Floor
    cut = WindowSpec(1, first=("observation", "instruction"), at_decisions=True)

    @property
    def sizes(self) -> tuple[int, int]:
        return candidates(_any_state(self.floor)).shape[2], OBJECTS

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Examples:
        states = whole(windows.first["observation"])
        return Examples((candidates(states), present(states)), windows.first["instruction"])


def _any_state(floor: Floor) -> Array:
    return first_states(floor, np.random.default_rng(0), 1)
