"""Two ways to step n layouts: the simulator on training layouts, and MiniGrid on those that are held out."""

from typing import Protocol

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import EPISODE_STEPS, FLOORS, Action
from echelon.envs.rooms.simulator import advance
from echelon.envs.rooms.split import evaluation_states, training_states


class World(Protocol):
    """A batch of layouts, and the rules that step them."""

    def reset(self, rng: np.random.Generator) -> Array:
        """Returns the first states of new episodes."""

    def load(self, states: Array) -> None:
        """Goes on from other states of the same layouts."""

    def step(self, action: Array, playing: Array) -> tuple[Array, Array, Array]:
        """Returns the states, MiniGrid's reward, and whether the step reached the exit."""


class SimulatedWorld:
    """Training layouts, stepped all at once by `simulator.py`."""

    def __init__(self, name: str, n: int) -> None:
        self._floor = FLOORS[name]
        self._size = n

    def reset(self, rng: np.random.Generator) -> Array:
        self._states = training_states(self._floor, rng, self._size)
        self._steps = 0
        return self._states

    def load(self, states: Array) -> None:
        self._states = states

    def step(self, action: Array, playing: Array) -> tuple[Array, Array, Array]:
        self._states, exited = advance(self._floor, self._states, np.where(playing, action, Action.DONE))
        self._steps += 1
        exit_reward = 1 - 0.9 * (self._steps / EPISODE_STEPS)  # MiniGrid's
        return self._states, np.where(exited, exit_reward, 0.0), exited


class MiniGridWorld:
    """Held-out layouts, each stepped by a MiniGrid environment."""

    def __init__(self, name: str, n: int) -> None:
        from echelon.envs.rooms.minigrid_env import RoomsEnv  # loads MiniGrid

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
        self._states = self._states.copy()
        reward = np.zeros(len(playing))
        exited = np.zeros(len(playing), bool)
        for i in np.flatnonzero(playing).tolist():
            self._states[i], reward[i], exited[i], *_ = self.envs[i].step(int(action[i]))
        return self._states, reward, exited
