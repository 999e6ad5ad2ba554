"""What each network sees. Collectors and learners call the same functions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.task import Subgoals, Task
from echelon.policies.subgoals import SubgoalSpace

# As observed; scaled and relative to the robot; those and the time; or those, the tilt and sines of the position.
Style = Literal["raw", "scaled", "timed", "fine"]
Parts = dict[str, Array]  # each [n, width]

# An episode's clock is stretched and shifted, so that the time is about as large as the other inputs.
_CLOCK_SCALE = 6
_CLOCK_SHIFT = 1.5
_WAVES = np.pi * np.array([1, 2, 4], np.float32)  # radians in one reach of the subgoals


@dataclass(frozen=True)
class Inputs:
    """Turns observations and goals into a network's inputs: named parts, side by side in the order of `widths`.

    A part that this network does not see is zero.
    """

    parts: Callable[[Array, Array], Parts]  # from observations and their goals or subgoals
    widths: Mapping[str, int]

    @staticmethod
    def of(parts: Callable[[Array, Array], Parts], task: Task, goal_size: int) -> Inputs:
        """Makes inputs with the widths that `parts` gives on this task."""
        example = parts(np.zeros((1, task.observation_size), np.float32), np.zeros((1, goal_size), np.float32))
        return Inputs(parts, {name: part.shape[1] for name, part in example.items()})

    @property
    def size(self) -> int:
        return sum(self.widths.values())

    def __call__(self, observation: Array, goal: Array) -> Array:
        """Returns the inputs [n, size] for observations and their goals or subgoals."""
        return self.joined(self.parts(observation, goal), len(observation))

    def joined(self, parts: Parts, rows: int) -> Array:
        """Returns the parts side by side [rows, size]."""
        columns = [parts[name] if name in parts else np.zeros((rows, width)) for name, width in self.widths.items()]
        return np.concatenate(columns, axis=1, dtype=np.float32)


def aligned(first: Inputs, second: Inputs) -> tuple[Inputs, Inputs]:
    """Returns the same inputs in one layout, for two networks that share a trunk."""
    widths = {**first.widths, **second.widths}
    return replace(first, widths=widths), replace(second, widths=widths)


def subgoals_of(task: Task) -> Subgoals:
    """Returns the task's space of subgoals, or says how to give it one."""
    if not task.subgoals:
        raise InputError(
            f"this method sets subgoals, and {task.name} has no achieved_goal; "
            "name the observation entries that subgoals should move, such as --set task.position=[0,1]"
        )
    return task.subgoals


def direction(offset: Array, reach: float) -> Array:
    """Returns an offset g [n, d] as [g / reach, 2g / √(‖g‖² + (reach / 10)²)]: how far, and which way."""
    length = np.sqrt(np.vecdot(offset, offset) + (reach / 10) ** 2)
    return np.concatenate([offset / reach, offset * (2 / length)[:, None]], axis=1)


def low_inputs(task: Task, style: Style, reach: float | None = None) -> Inputs:
    """Returns what a goal-reaching agent sees: its subgoal and the robot. In our mazes it does not see where it is.

    The subgoal is an offset from the task's position, within ±reach, which by default is the task's.
    """
    subgoals = subgoals_of(task)
    scale = reach or subgoals.reach

    def parts(observation: Array, subgoal: Array) -> Parts:
        if style == "raw":
            if task.body:
                observation = observation.copy()
                observation[:, subgoals.position] = 0
            return {"observation": observation, "subgoal": subgoal}
        if not task.body:
            return {"observation": observation, "subgoal": direction(subgoal, scale)}
        senses, frame = task.body.senses(observation)
        return {"senses": senses, "subgoal": direction(_in_frame(subgoal, frame), scale)}

    return Inputs.of(parts, task, len(subgoals.position))


def middle_inputs(task: Task, style: Style, space: SubgoalSpace) -> Inputs:
    """Returns what a middle level sees of a subgoal on the task's position.

    In our mazes it sees where it is and where the subgoal points, as a high level sees its goal. So it can learn where
    the walls are, and does not see how the legs stand.
    """
    goals = task.goals
    if style == "raw" or not (task.body and goals and goals.bounds):
        return observed_inputs(task, style, space)
    subgoals = subgoals_of(task)
    entries = list(dict.fromkeys([subgoals.position, goals.achieved]))  # of the robot, and of any block
    centre = np.add(*goals.bounds, dtype=np.float32) / 2

    def parts(observation: Array, subgoal: Array) -> Parts:
        places = [observation[:, each] for each in entries]
        places.append(places[0] + subgoal)
        seen = {"places": _centred(places, centre, subgoals.reach), "subgoal": direction(subgoal, space.reach)}
        return seen | _time(task, style, observation)

    return Inputs.of(parts, task, space.size)


def observed_inputs(task: Task, style: Style, space: SubgoalSpace) -> Inputs:
    """Returns the whole observation and a subgoal, since any entry may matter in a space of a user's."""

    def parts(observation: Array, subgoal: Array) -> Parts:
        return {"observation": observation, "subgoal": subgoal if style == "raw" else direction(subgoal, space.reach)}

    return Inputs.of(parts, task, space.size)


def task_inputs(task: Task, style: Style, motor: bool) -> Inputs:
    """Returns what an agent that pursues the task sees: a flat one if it drives the motors, or else a high level."""
    goals = task.goals
    body = task.body

    def parts(observation: Array, goal: Array) -> Parts:
        if style == "raw" or not goals:
            return {"observation": observation, "goal": goal}
        subgoals = subgoals_of(task)
        reach = subgoals.reach
        achieved = observation[:, goals.achieved]
        if not (body and goals.bounds):
            return {"observation": observation, "goal": goal, "offsets": direction(goal - achieved, reach)}

        robot = observation[:, subgoals.position]
        places = [achieved, goal] if task.goal_is_a_position else [robot, achieved, goal]
        offsets = [after - before for before, after in pairwise(places)]
        centre = np.add(*goals.bounds, dtype=np.float32) / 2
        seen = {"places": _centred(places, centre, reach), "offsets": _directions(offsets, reach)}
        seen |= _time(task, style, observation)
        if style == "fine":
            seen["waves"] = _waves(achieved, reach)
            seen["lean"] = 2 * body.lean(observation)[:, None]
        if motor:
            senses, frame = body.senses(observation)
            seen["senses"] = senses
            seen["heading"] = frame.reshape(len(frame), -1)
            seen["own_offsets"] = _directions([_in_frame(offset, frame) for offset in offsets], reach)
        return seen

    return Inputs.of(parts, task, task.goal_size)


def _centred(places: list[Array], centre: Array, reach: float) -> Array:
    return np.concatenate([(place - centre[: place.shape[1]]) / reach for place in places], axis=1)


def _waves(place: Array, reach: float) -> Array:
    """Returns sines and cosines of a place [n, 2], with which a small network's values can change sharply at a wall."""
    phases = ((place / reach)[:, :, None] * _WAVES).reshape(len(place), -1)
    return np.concatenate([np.sin(phases), np.cos(phases)], axis=1) / 2


def _time(task: Task, style: Style, observation: Array) -> Parts:
    if style != "timed" or task.clock is None:
        return {}
    return {"time": _CLOCK_SCALE * observation[:, [task.clock]] - _CLOCK_SHIFT}


def _directions(offsets: list[Array], reach: float) -> Array:
    return np.concatenate([direction(offset, reach) for offset in offsets], axis=1)


def _in_frame(offset: Array, frame: Array) -> Array:
    """Returns offsets [n, 2] on the floor as the robot sees them, given the floor's two axes in its own frame."""
    return offset[:, :1] * frame[:, 0] + offset[:, 1:] * frame[:, 1]
