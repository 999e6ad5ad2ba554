"""Behaviours: the ways in which networks are turned into actions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import State, Subgoals
from echelon.policies.inputs import Inputs
from echelon.policies.mlp import NumpyMLP, Weights
from echelon.policies.subgoals import carry

WARMUP_NOISE = 1.0  # the standard deviation of action noise before learning starts

# A function of the step's number in the episode and of the state of n environments. It returns the columns [n, ...]
# to store: `action`, `decision` unless every step is one, and any others.
Act = Callable[[int, State], Mapping[str, Array]]


class Mode(Enum):
    """Why episodes are played: to fill replay before learning starts, to train, or to evaluate."""

    WARM_UP = "warm-up"
    EXPLORE = "explore"
    EVALUATE = "evaluate"


@dataclass(frozen=True)
class Start:
    """What a behaviour has when a batch of episodes begins."""

    weights: Weights
    mode: Mode
    rng: np.random.Generator  # its only source of randomness
    episodes: range  # one number for each environment. Across an evaluation they count up from 0
    live: Array | None = None  # [n], which episodes have not ended. The lane keeps it current

    def playing(self) -> Array:
        """Returns the environments whose episodes go on, so that a behaviour can skip the work of the others."""
        return np.arange(len(self.episodes)) if self.live is None else np.flatnonzero(self.live)


class Behaviour(Protocol):
    """A way of acting. What it remembers within an episode belongs in the function that `begin` returns."""

    def begin(self, start: Start) -> Act:
        """Returns the function that acts in a new batch of episodes."""


@dataclass(frozen=True)
class Flat:
    """One network, with Gaussian noise while it explores. Its actions lie within ±action_range."""

    network: str
    inputs: Inputs
    noise: float
    action_range: float = 1

    def begin(self, start: Start) -> Act:
        actions = self.members(start)
        return lambda step, state: {"action": actions(state, 0)}

    def members(self, start: Start) -> Callable[[State, Array | int], Array]:
        """Returns actions as a function of a state and of the network's member that acts in each environment."""
        network = NumpyMLP(start.weights[self.network])
        envs = np.arange(len(start.episodes))
        noise = {Mode.WARM_UP: WARMUP_NOISE, Mode.EXPLORE: self.noise, Mode.EVALUATE: 0}[start.mode]

        def actions(state: State, member: Array | int) -> Array:
            by_member = network.actions(self.inputs(*state))  # [members, n, action_size]
            action = by_member[member] if isinstance(member, int) else by_member[member, envs]
            if noise:
                action = action + noise * start.rng.standard_normal(action.shape, np.float32)
                action = action.clip(-1, 1)
            return self.action_range * action

        return actions


class HeldSubgoal:
    """The subgoals of n environments between two decisions. Each points at one place while its robot moves."""

    def __init__(self, space: Subgoals) -> None:
        self._entries = np.array(space.position)
        self._offset: Array = np.zeros(0)
        self._origin: Array = np.zeros(0)

    def set(self, offset: Array, state: State) -> None:
        """Holds the places that lie `offset` [n, d] from the positions in `state`."""
        self._offset = offset
        self._origin = state.observation.take(self._entries, axis=1)

    def offset_from(self, state: State) -> Array:
        """Returns the held places as offsets [n, d] from the positions in `state`."""
        position = state.observation.take(self._entries, axis=1)
        return carry(self._offset, self._origin, position)


@dataclass(frozen=True)
class Hierarchical:
    """Every `period` steps the high level's action becomes the subgoal that the low level walks to."""

    high: Behaviour
    low: Behaviour
    space: Subgoals
    period: int

    def begin(self, start: Start) -> Act:
        high = self.high.begin(start)
        low = self.low.begin(start)
        held = HeldSubgoal(self.space)
        decision_column = {decides: np.full(len(start.episodes), decides) for decides in (False, True)}

        def act(step: int, state: State) -> dict[str, Array]:
            decides = step % self.period == 0
            if decides:
                held.set(self.space.reach * high(step, state)["action"], state)
            subgoal = held.offset_from(state)
            low_columns = low(step, State(state.observation, subgoal))
            return {**low_columns, "subgoal": subgoal, "decision": decision_column[decides]}

        return act
