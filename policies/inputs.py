"""What each network sees. Collectors and learners call the same functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import Subgoals, Task

Style = Literal["raw", "scaled", "timed"]
Parts = dict[str, Array]


@dataclass(frozen=True)
class Inputs:
    """Named parts side by side. A part that this network does not see is zero."""

    parts: Callable[[Array, Array], Parts]
    widths: Mapping[str, int]

    @staticmethod
    def of(parts: Callable[[Array, Array], Parts], task: Task, goal_size: int) -> Inputs:
        example = parts(np.zeros((1, task.observation_size), np.float32), np.zeros((1, goal_size), np.float32))
        return Inputs(parts, {name: part.shape[1] for name, part in example.items()})

    @property
    def size(self) -> int:
        return sum(self.widths.values())

    def __call__(self, observation: Array, goal: Array) -> Array:
        """[n, size], from observations and their goals or subgoals."""
        parts, n = self.parts(observation, goal), len(observation)
        columns = [parts[name] if name in parts else np.zeros((n, width)) for name, width in self.widths.items()]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def aligned(first: Inputs, second: Inputs) -> tuple[Inputs, Inputs]:
    """The same inputs in one layout, for two networks that share a trunk."""
    widths = {**first.widths, **second.widths}
    return replace(first, widths=widths), replace(second, widths=widths)


def subgoals_of(task: Task) -> Subgoals:
    if not task.subgoals:
        raise InputError(
            f"this method sets subgoals, and {task.name} has no achieved_goal; "
            "name the observation entries that subgoals should move, such as --set task.position=[0,1]"
        )
    return task.subgoals


def direction(offset: Array, reach: float) -> Array:
    """An offset g [n, d] as [g / reach, 2g / √(‖g‖² + (reach / 10)²)]: how far, and which way."""
    length = np.sqrt(np.vecdot(offset, offset) + (reach / 10) ** 2)
    return np.concatenate([offset / reach, offset * (2 / length)[:, None]], axis=1)


def low_inputs(task: Task, style: Style) -> Inputs:
    """A goal-reaching agent sees its subgoal and the robot. In our mazes it does not see where it is."""
    subgoals, body = subgoals_of(task), task.body

    def parts(observation: Array, subgoal: Array) -> Parts:
        if style == "raw":
            observation = observation.copy()
            observation[:, subgoals.position if body else []] = 0
            return {"observation": observation, "subgoal": subgoal}
        if not body:
            return {"observation": observation, "subgoal": direction(subgoal, subgoals.reach)}
        senses, frame = body.senses(observation)
        return {"senses": senses, "subgoal": direction(_turned(subgoal, frame), subgoals.reach)}

    return Inputs.of(parts, task, len(subgoals.position))


def task_inputs(task: Task, style: Style, motor: bool) -> Inputs:
    """What an agent that pursues the task sees: a flat one if it drives the motors, or else a high level."""
    goals, body = task.goals, task.body

    def parts(observation: Array, goal: Array) -> Parts:
        if style == "raw" or not goals:
            return {"observation": observation, "goal": goal}
        subgoals = subgoals_of(task)
        reach, achieved = subgoals.reach, observation[:, goals.achieved]
        if not (body and goals.bounds):
            return {"observation": observation, "goal": goal, "ways": direction(goal - achieved, reach)}
        # The robot, then the block if the goal is the block's, then the goal.
        places = [observation[:, subgoals.position], *[achieved] * (goals.achieved != subgoals.position), goal]
        ways = [after - before for before, after in pairwise(places)]
        centre = np.add(*goals.bounds, dtype=np.float32) / 2
        seen = {
            "places": np.concatenate([(place - centre) / reach for place in places], axis=1),
            "ways": np.concatenate([direction(way, reach) for way in ways], axis=1),
        }
        if style == "timed" and task.clock is not None:
            seen["time"] = 6 * observation[:, [task.clock]] - 1.5
        if motor:
            seen["senses"], frame = body.senses(observation)
            seen["heading"] = frame.reshape(len(frame), -1)
            seen["own_ways"] = np.concatenate([direction(_turned(way, frame), reach) for way in ways], axis=1)
        return seen

    return Inputs.of(parts, task, task.goal_size)


def _turned(offset: Array, frame: Array) -> Array:
    return offset[:, :1] * frame[:, 0] + offset[:, 1:] * frame[:, 1]
