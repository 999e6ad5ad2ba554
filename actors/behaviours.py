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

WARMUP_NOISE = 1.0

# Of the step's number in the episode and the state of n environments. Gives columns [n, ...] to store:
# `action`, `decision` unless every step is one, and any others.
Act = Callable[[int, State], Mapping[str, Array]]


class Mode(Enum):
    WARM_UP = "warm-up"
    EXPLORE = "explore"
    EVALUATE = "evaluate"


@dataclass(frozen=True)
class Start:
    """What a behaviour has when a batch of episodes begins."""

    weights: Weights
    mode: Mode
    rng: np.random.Generator  # its only source of chance
    episodes: range  # one number for each environment. Across an evaluation they count up from 0
    live: Array | None = None  # [n], which episodes have not ended. The lane keeps it current

    def playing(self) -> Array:
        """The environments whose actions still count, for a behaviour that would save the work of the others."""
        return np.arange(len(self.episodes)) if self.live is None else np.flatnonzero(self.live)


class Behaviour(Protocol):
    def begin(self, start: Start) -> Act: ...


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
        """A function of a state and of the member that acts in each environment."""
        network, each = NumpyMLP(start.weights[self.network]), np.arange(len(start.episodes))
        noise = {Mode.WARM_UP: WARMUP_NOISE, Mode.EXPLORE: self.noise, Mode.EVALUATE: 0}[start.mode]

        def actions(state: State, member: Array | int) -> Array:
            every = network.actions(self.inputs(*state))
            action = every[member] if isinstance(member, int) else every[member, each]
            if noise:
                action = (action + noise * start.rng.standard_normal(action.shape, np.float32)).clip(-1, 1)
            return self.action_range * action

        return actions


@dataclass(frozen=True)
class Hierarchical:
    """Every `period` steps the high level's action becomes the subgoal that the low level walks to."""

    high: Behaviour
    low: Behaviour
    space: Subgoals
    period: int

    def begin(self, start: Start) -> Act:
        high, low = self.high.begin(start), self.low.begin(start)
        chosen = origin = np.zeros(0)
        entries, decisions = np.array(self.space.position), np.repeat([[False], [True]], len(start.episodes), axis=1)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal chosen, origin
            position = state.observation.take(entries, axis=1)
            if decision := step % self.period == 0:
                chosen, origin = self.space.reach * high(step, state)["action"], position
            subgoal = carry(chosen, origin, position)
            return {
                **low(step, State(state.observation, subgoal)),
                "subgoal": subgoal,
                "decision": decisions[int(decision)],
            }

        return act
