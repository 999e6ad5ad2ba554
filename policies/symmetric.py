"""Showing a network a turned or mirrored twin of the robot, so that one gait serves every direction."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.symmetry import Symmetries, into_wedge
from echelon.envs.task import Task
from echelon.policies.inputs import Inputs


class Seen(NamedTuple):
    """A network's inputs. If they show a twin of the robot, the network's actions are the twin's too."""

    inputs: Array  # [n, size]
    symmetries: Symmetries | None = None
    numbers: Array = np.zeros(0, int)  # [n], of the symmetry that made each twin

    def to_network(self, action: Array) -> Array:
        """Returns the robot's actions [n, size] as the network would give them."""
        return self.symmetries.action(self.numbers, action) if self.symmetries else action

    def to_robot(self, action: Array) -> Array:
        """Returns the network's actions [n, size] as the robot has to take them."""
        return self.symmetries.inverse_action(self.numbers, action) if self.symmetries else action


@dataclass(frozen=True)
class SymmetricInputs(Inputs):
    """A low level's inputs, for the twin of the robot whose subgoal lies within 45° to the left of its x axis."""

    symmetries: Symmetries

    def __call__(self, observation: Array, goal: Array) -> Array:
        return self.of_twin(observation, goal).inputs

    def of_twin(self, observation: Array, subgoal: Array) -> Seen:
        parts = self.parts(observation, subgoal)
        offsets = np.split(parts["subgoal"], 2, axis=1)  # the two of `direction`, which point the same way
        numbers = into_wedge(offsets[0])
        twin = {
            "senses": self.symmetries.senses(numbers, parts["senses"]),
            "subgoal": np.concatenate([self.symmetries.offset(numbers, offset) for offset in offsets], axis=1),
        }
        return Seen(self.joined(twin, len(observation)), self.symmetries, numbers)


def symmetric(inputs: Inputs, task: Task) -> Inputs:
    """Returns `low_inputs` that show twins, if they are in the frame of a robot that has the symmetries."""
    if not (task.body and task.body.symmetries and "senses" in inputs.widths):
        return inputs
    return SymmetricInputs(inputs.parts, inputs.widths, task.body.symmetries)


def see(inputs: Inputs, observation: Array, goal: Array) -> Seen:
    """Returns any network's inputs, with the way between its actions and the robot's."""
    if isinstance(inputs, SymmetricInputs):
        return inputs.of_twin(observation, goal)
    return Seen(inputs(observation, goal))
