"""The rooms as tasks: the whole one, and the one in which a controller practises sub-goals.

An observation is the state, and a goal is the number of an instruction.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.rooms.floor import EPISODE_STEPS, EXIT, FLOORS, STATE_SIZE, Action
from echelon.envs.rooms.instructions import INSTRUCTIONS, SILENCE, fulfilled, milestones, possible
from echelon.envs.rooms.layouts import underway, valid
from echelon.envs.rooms.worlds import Real, Simulated, World
from echelon.envs.spaces import DiscreteActions
from echelon.envs.task import Envs, State, Step, Task

SUBGOAL_STEPS = 64
_PRACTICE_STEPS = 32  # sub-goals start anywhere, so training loses nothing by cutting the long ones short
_KINDS = np.array([1] * 6 + [2, 4])  # the weight of each instruction in a draw. Few states allow the exit


def rooms_task(name: str, dense: bool = False) -> Task:
    return Task(
        name=name,
        observation_size=STATE_SIZE,
        goal_size=1,
        actions=DiscreteActions(len(Action.ALL)),
        episode_steps=EPISODE_STEPS,
        make=partial(FullTaskEnvs, name, dense),
        read=partial(_read, name),
        evaluation_lane=250,
    )


def subgoal_task(name: str, hold: int, least_hold: int = 0) -> Task:
    make, read = partial(SubgoalEnvs, name, hold, least_hold), partial(_read_instructed, name)
    return replace(rooms_task(name), episode_steps=SUBGOAL_STEPS, make=make, read=read)


def _read(name: str, observation: Any, instruction: int = SILENCE) -> State:
    states = np.asarray(observation, np.float32).reshape(1, STATE_SIZE)
    if not valid(FLOORS[name], states)[0]:
        raise ValueError(f"this is not a state of {name}")
    return _state(states, np.array([instruction]))


def _read_instructed(name: str, observation: Any) -> State:
    """The instruction is a sentence, or its number."""
    given = observation["instruction"]
    number = INSTRUCTIONS.index(given) if isinstance(given, str) else range(len(INSTRUCTIONS)).index(given)
    return _read(name, observation["observation"], number)


def _state(states: Array, instruction: Array) -> State:
    return State(states.astype(np.float32), instruction[:, None].astype(np.float32))


class _Rooms(Envs):
    def __init__(self, name: str, n: int) -> None:
        self._floor, self._never = FLOORS[name], np.zeros(n, bool)
        self._name = name
        self._worlds: dict[bool, World] = {}  # by whether it is for evaluations

    def _begin(self, rng: np.random.Generator, evaluation: bool) -> Array:
        if evaluation not in self._worlds:
            kind = Real if evaluation else Simulated
            self._worlds[evaluation] = kind(self._name, len(self._never))
        self._world = self._worlds[evaluation]
        return self._world.reset(rng)


class FullTaskEnvs(_Rooms):
    """The whole task. A dense reward adds a quarter for each sub-goal reached, and takes it back if that is undone."""

    def __init__(self, name: str, dense: bool, n: int) -> None:
        super().__init__(name, n)
        self._dense, self._instruction = dense, np.full(n, SILENCE)

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        self._behind = np.zeros(len(self._never))
        return _state(self._begin(rng, evaluation), self._instruction)

    def step(self, action: Array, playing: Array) -> Step:
        states, reward, left = self._world.step(action, playing)
        if self._dense:
            before, self._behind = self._behind, milestones(self._floor, states)
            reward = reward + (self._behind - before) / 4
        return Step(_state(states, self._instruction), reward, left, self._never, self._never, {"success": left})


class SubgoalEnvs(_Rooms):
    """A state, and an instruction that is possible in it. It pays 1 once that has held for up to `hold` more steps."""

    def __init__(self, name: str, hold: int, least_hold: int, n: int) -> None:
        super().__init__(name, n)
        self._holds = least_hold, max(hold, least_hold) + 1

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        states = underway(self._floor, self._begin(rng, evaluation), rng)
        self._world.load(states)
        weights = possible(states) * _KINDS
        self._instruction = (weights / rng.exponential(size=weights.shape)).argmax(axis=1)
        self._needed = 1 + rng.integers(*self._holds, size=len(states)) * (self._instruction != EXIT)
        self._held, self._steps_left = np.zeros(len(states), int), SUBGOAL_STEPS if evaluation else _PRACTICE_STEPS
        return _state(states, self._instruction)

    def step(self, action: Array, playing: Array) -> Step:
        states, _, left = self._world.step(action, playing)
        self._held = (self._held + 1) * fulfilled(states)[np.arange(len(states)), self._instruction]
        self._steps_left -= 1
        done, out_of_time = self._held >= self._needed, np.full(len(states), self._steps_left <= 0)
        return Step(_state(states, self._instruction), done, done | left, out_of_time, self._never, {"success": done})
