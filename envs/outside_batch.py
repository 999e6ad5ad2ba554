"""Gymnasium environments that we did not write, stepped as a batch."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Space, flatten

from .task import Array, Envs, State, Step, to_bounds

GOAL_KEYS = ("achieved_goal", "desired_goal")


def has_goals(space: Space[Any]) -> bool:
    return isinstance(space, Dict) and all(key in space.spaces for key in GOAL_KEYS)


@dataclass(frozen=True)
class Outside:
    """How to make and read one environment. A goal environment's observation ends with its achieved goal."""

    spec: EnvSpec
    space: Space[Any]
    actions: Box
    success: str | None
    size: int | None = None  # of its first observation

    def env(self) -> gymnasium.Env[Any, Any]:
        return gymnasium.make(self.spec, disable_env_checker=True)

    def make(self, size: int) -> OutsideBatch:
        return OutsideBatch(self, size)

    def read(self, observation: Any) -> State:
        parts, goal = [(self.space, observation)], np.zeros(0)
        if isinstance(self.space, Dict) and has_goals(self.space):
            keys = [*(key for key in self.space if key not in GOAL_KEYS), "achieved_goal"]
            parts, goal = ([(self.space[key], observation[key]) for key in keys], np.ravel(observation["desired_goal"]))
        flat = np.concatenate([np.asarray(flatten(space, part)) for space, part in parts], dtype=np.float32)
        if self.size not in (None, flat.size):
            raise ValueError(f"{self.spec.id} gave an observation of {flat.size} values, after one of {self.size}")
        return State(flat[None], np.array([goal], np.float32))


class OutsideBatch(Envs):
    def __init__(self, outside: Outside, size: int) -> None:
        self.outside = outside
        self._envs = [outside.env() for _ in range(size)]
        self._states: list[State] = []
        self.infos: list[Mapping[str, Any]] = [{}] * size

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        self._states = [self.outside.read(env.reset(seed=int(rng.integers(2**32)))[0]) for env in self._envs]
        return self._state()

    def step(self, action: Array, playing: Array) -> Step:
        outside, size = self.outside, len(self._envs)
        reward, (terminated, truncated, diverged) = np.zeros(size), np.zeros((3, size), bool)
        for i in np.flatnonzero(playing):
            scaled = to_bounds(action[i], outside.actions.low, outside.actions.high)
            observation, paid, terminated[i], truncated[i], self.infos[i] = self._envs[i].step(scaled)
            reward[i] = np.asarray(paid).item()
            self._states[i] = outside.read(observation)
        measures = {}
        if outside.success:
            measures["success"] = np.array([bool(info.get(outside.success)) for info in self.infos])
        return Step(self._state(), reward, terminated, truncated, diverged, measures)

    def close(self) -> None:
        for env in self._envs:
            env.close()

    def _state(self) -> State:
        return State(*map(np.concatenate, zip(*self._states, strict=True)))
