"""Behaviours: the ways in which networks are turned into actions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

import numpy as np

from ..envs.task import Array, Goals, State
from ..policies.inputs import Inputs
from ..policies.mlp import Actor, Weights
from ..policies.subgoals import carry

WARMUP_NOISE = 1.0

# Of the step's number in the episode and the state of n environments. Gives columns [n, ...] to store:
# `action`, `decision` unless every step is one, and any others.
Act = Callable[[int, State], Mapping[str, Array]]


class Mode(Enum):
    WARM_UP = "warm-up"
    EXPLORE = "explore"
    EVALUATE = "evaluate"


class Behaviour(Protocol):
    def begin(self, weights: Weights, mode: Mode, rng: np.random.Generator) -> Act:
        """Start on a batch of episodes. `rng` is the only source of chance."""


@dataclass(frozen=True)
class Flat:
    """One network, with Gaussian noise while it explores."""

    network: str
    inputs: Inputs
    noise: float
    range: float = 1

    def begin(self, weights: Weights, mode: Mode, rng: np.random.Generator) -> Act:
        actor = Actor(weights[self.network])
        noise = {Mode.WARM_UP: WARMUP_NOISE, Mode.EXPLORE: self.noise, Mode.EVALUATE: 0}[mode]

        def act(step: int, state: State) -> dict[str, Array]:
            action = actor(self.inputs(*state))[0]
            if noise:
                action = (action + noise * rng.standard_normal(action.shape, np.float32)).clip(-1, 1)
            return {"action": self.range * action}

        return act


@dataclass(frozen=True)
class Hierarchical:
    """Every `period` steps the high level's action becomes the subgoal that the low level walks to."""

    high: Behaviour
    low: Behaviour
    goals: Goals
    period: int

    def begin(self, weights: Weights, mode: Mode, rng: np.random.Generator) -> Act:
        high, low = self.high.begin(weights, mode, rng), self.low.begin(weights, mode, rng)
        chosen = origin = np.zeros(0)

        def act(step: int, state: State) -> dict[str, Array]:
            nonlocal chosen, origin
            position = state.observation[:, self.goals.position]
            if decision := step % self.period == 0:
                chosen, origin = self.goals.reach * high(step, state)["action"], position
            subgoal = carry(chosen, origin, position)
            return {
                **low(step, State(state.observation, subgoal)),
                "subgoal": subgoal,
                "decision": np.full(len(subgoal), decision),
            }

        return act
