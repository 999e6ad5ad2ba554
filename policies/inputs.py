"""What each network sees. Collectors and learners call the same functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal

import numpy as np

from ..envs.task import Array, Task

# Of observations [n, observation_size] and goals or subgoals [n, d]; gives [n, inputs].
Inputs = Callable[[Array, Array], Array]
Style = Literal["raw", "scaled"]


def direction(offset: Array, reach: float) -> Array:
    """An offset [n, d] as [g / reach, 2g / √(‖g‖² + (reach / 10)²)]: how far, and which way."""
    length = np.sqrt(np.einsum("ij,ij->i", offset, offset) + (reach / 10) ** 2)
    return np.concatenate([offset / reach, offset * (2 / length)[:, None]], axis=1)


def low_inputs(task: Task, style: Style) -> Inputs:
    """The low level sees the robot and the subgoal, and never where the robot is."""
    goals, body = task.goals, task.body
    assert goals and body
    others = [entry for entry in range(task.observation_size) if entry not in goals.position]

    def raw(observation: Array, subgoal: Array) -> Array:
        return np.concatenate([observation[:, others], subgoal], axis=1)

    def scaled(observation: Array, subgoal: Array) -> Array:
        senses, offset = body.senses(observation, subgoal)
        return np.concatenate([senses, direction(offset, goals.reach)], axis=1)

    return raw if style == "raw" else scaled


def high_inputs(task: Task, style: Style) -> Inputs:
    """Under `scaled`, the high level sees only where things are."""
    goals = task.goals
    assert goals
    centre = ((np.array(goals.low) + goals.high) / 2).astype(np.float32)

    def scaled(observation: Array, goal: Array) -> Array:
        position = observation[:, goals.position]
        places = [(place - centre) / goals.reach for place in (position, goal)]
        return np.concatenate([*places, direction(goal - position, goals.reach)], axis=1)

    return everything if style == "raw" else scaled


def everything(observation: Array, goal: Array) -> Array:
    return np.concatenate([observation, goal], axis=1)
