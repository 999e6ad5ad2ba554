"""Keeping an exploring robot on the move."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from echelon.actors.behaviours import Act, Behaviour, Start
from echelon.core.arrays import Array
from echelon.envs.task import Goals, State, Subgoals

_STALL = 0.08  # a robot has stalled if it has moved by less than this share of the subgoals' reach


@dataclass(frozen=True)
class Restless:
    """A behaviour that is shown a goal drawn anew whenever it has hardly moved in `stall_steps` steps.

    The episode keeps the task's goal and reward, so only off-policy networks can learn from it.
    """

    behaviour: Behaviour
    goals: Goals
    space: Subgoals
    stall_steps: int

    def begin(self, start: Start) -> Act:
        inner = self.behaviour.begin(start)
        goal = before = np.zeros(0)

        def act(step: int, state: State) -> Mapping[str, Array]:
            nonlocal goal, before
            if step % self.stall_steps == 0:
                position = state.observation[:, self.space.position]
                goal = self._next_goal(goal, position - before, start.rng) if step else state.goal
                before = position
            return inner(step, State(state.observation, goal))

        return act

    def _next_goal(self, goal: Array, moved: Array, rng: np.random.Generator) -> Array:
        stalled = np.linalg.norm(moved, axis=1, keepdims=True) < _STALL * self.space.reach
        return np.where(stalled, self.goals.draw(rng, len(goal)), goal)
