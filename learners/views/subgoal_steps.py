"""A low level's view: steps toward a subgoal."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Task
from echelon.learners.interfaces import Transitions
from echelon.learners.settings import SubgoalStepsSettings
from echelon.learners.views.rewards import discounted_sum, distance_rewards
from echelon.policies.inputs import Inputs, subgoals_of
from echelon.policies.mlp import Weights
from echelon.policies.subgoals import carry
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class SubgoalSteps:
    """A goal-reaching agent's transitions, as if its subgoal went on pointing at the same place.

    A share `settings.relabel` of the subgoals is drawn anew from their whole range. Then a share `hindsight` of all of
    them is replaced by the offset to a position that was reached later in the episode.
    """

    task: Task
    inputs: Inputs
    settings: SubgoalStepsSettings
    action_range: float  # the stored action that an output of 1 stands for
    hindsight: float = 0

    @property
    def cut(self) -> WindowSpec:
        return WindowSpec(
            self.settings.c_rew,
            first=("observation", "subgoal", "action"),
            last=("observation",),
            later=("observation",) if self.hindsight else (),
            track=subgoals_of(self.task).position,
        )

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs.size, self.task.action_size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        settings = self.settings
        positions = windows.track
        start = positions[:, 0]
        subgoal = self._relabelled_subgoals(windows, rng)
        next_subgoal = carry(subgoal, start, positions[:, -1])
        rewards = distance_rewards(positions, start + subgoal, settings)
        return Transitions(
            inputs=self.inputs(windows.first["observation"], subgoal),
            action=windows.first["action"] / self.action_range,
            reward=settings.reward_scale * discounted_sum(rewards, windows.steps, settings.gamma),
            discount=settings.gamma**windows.steps * windows.discount,
            next_inputs=self.inputs(windows.last["observation"], next_subgoal),
        )

    def _relabelled_subgoals(self, windows: Windows, rng: np.random.Generator) -> Array:
        space = subgoals_of(self.task)
        subgoal = windows.first["subgoal"]
        drawn = rng.uniform(-space.reach, space.reach, subgoal.shape).astype(np.float32)
        subgoal = _replace_share(subgoal, drawn, self.settings.relabel, rng)
        if self.hindsight:
            reached = windows.later["observation"][:, space.position] - windows.track[:, 0]
            subgoal = _replace_share(subgoal, reached, self.hindsight, rng)
        return subgoal


def _replace_share(old: Array, new: Array, share: float, rng: np.random.Generator) -> Array:
    """Returns `old` [n, d], with each row replaced by that of `new` with probability `share`."""
    return np.where(rng.random((len(new), 1)) < share, new, old)
