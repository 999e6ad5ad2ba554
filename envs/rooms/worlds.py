"""Two ways to step n layouts: the simulator on training layouts, and MiniGrid on those that are held out."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import EPISODE_STEPS, FLOORS, Action
from echelon.envs.rooms.simulator import advance
from echelon.envs.rooms.split import evaluation_states, training_states


class World(Protocol):
    def reset(self, rng: np.random.Generator) -> Array:
        """The first states of new episodes."""

    def load(self, states: Array) -> None:
        """Go on from other states of the same layouts."""

    def step(self, action: Array, playing: Array) -> tuple[Array, Array, Array]:
        """The states, MiniGrid's reward, and whether the step reached the exit."""


class Simulated:
    def __init__(self, name: str, n: int) -> None:
        self._floor, self._n = FLOORS[name], n

    def reset(self, rng: np.random.Generator) -> Array:
        self._states, self._steps = training_states(self._floor, rng, self._n), 0
        return self._states

    def load(self, states: Array) -> None:
        self._states = states

    def step(self, action: Array, playing: Array) -> tuple[Array, Array, Array]:
        self._states, left = advance(self._floor, self._states, np.where(playing, action, Action.DONE))
        self._steps += 1
        return self._states, left * (1 - 0.9 * (self._steps / EPISODE_STEPS)), left


class Real:
    def __init__(self, name: str, n: int) -> None:
        from echelon.envs.rooms.real import RoomsEnv

        self._floor = FLOORS[name]
        self.envs = [RoomsEnv(name) for _ in range(n)]

    def reset(self, rng: np.random.Generator) -> Array:
        self.load(evaluation_states(self._floor, rng, len(self.envs)))
        for env in self.envs:
            env.step_count = 0
        return self._states

    def load(self, states: Array) -> None:
        for env, state in zip(self.envs, states, strict=True):
            env.load(state)
        self._states = states

    def step(self, action: Array, playing: Array) -> tuple[Array, Array, Array]:
        self._states, reward, left = self._states.copy(), np.zeros(len(playing)), np.zeros(len(playing), bool)
        for i in np.flatnonzero(playing).tolist():
            self._states[i], reward[i], left[i], *_ = self.envs[i].step(int(action[i]))
        return self._states, reward, left
