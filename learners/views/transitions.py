"""Views: how raw windows become the transitions of a flat agent, a low level or a high level."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Task
from echelon.learners.interfaces import Transitions
from echelon.learners.settings import DecisionsSettings, SubgoalStepsSettings, TaskStepsSettings
from echelon.learners.views.choices import StoredOption, StoredSubgoal
from echelon.learners.views.rewards import discounted_sum, distance_rewards, task_cut, task_rewards
from echelon.policies.inputs import Inputs, subgoals_of
from echelon.policies.mlp import Weights
from echelon.policies.subgoals import carry
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class TaskSteps:
    """A flat agent's transitions, on `steps` steps of the task's reward."""

    task: Task
    inputs: Inputs
    settings: TaskStepsSettings
    steps: int
    action_range: float

    @property
    def cut(self) -> WindowSpec:
        return task_cut(self.task, self.settings, self.steps, "action")

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs.size, self.task.action_size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        s = self.settings
        goal, next_goal, rewards, discount = task_rewards(self.task, s, windows, rng)
        return Transitions(
            self.inputs(windows.first["observation"], goal),
            windows.first["action"] / self.action_range,
            s.reward_scale * discounted_sum(rewards, windows.steps, 1 if s.discount_once else s.gamma),
            s.gamma ** (1 if s.discount_once else windows.steps) * discount,
            self.inputs(windows.last["observation"], next_goal),
        )


@dataclass(frozen=True)
class SubgoalSteps:
    """A goal-reaching agent's transitions, as if its subgoal went on pointing at the same place.

    A share of the subgoals is drawn anew from their whole range. Then a share `hindsight` of all of them
    is replaced by the way to a position that was reached later in the episode.
    """

    task: Task
    inputs: Inputs
    settings: SubgoalStepsSettings
    action_range: float
    hindsight: float = 0

    @property
    def cut(self) -> WindowSpec:
        first, later = ("observation", "subgoal", "action"), ("observation",) if self.hindsight else ()
        return WindowSpec(
            self.settings.c_rew, first, ("observation",), later=later, track=subgoals_of(self.task).position
        )

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs.size, self.task.action_size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        s, space, positions = self.settings, subgoals_of(self.task), windows.track
        subgoal, start = windows.first["subgoal"], positions[:, 0]

        def sometimes(share: float, new: Array) -> Array:
            return np.where(rng.random((len(new), 1)) < share, new, subgoal)

        subgoal = sometimes(s.relabel, rng.uniform(-space.reach, space.reach, subgoal.shape).astype(np.float32))
        if self.hindsight:
            subgoal = sometimes(self.hindsight, windows.later["observation"][:, space.position] - start)
        return Transitions(
            self.inputs(windows.first["observation"], subgoal),
            windows.first["action"] / self.action_range,
            s.reward_scale * discounted_sum(distance_rewards(positions, start + subgoal, s), windows.steps, s.gamma),
            s.gamma**windows.steps * windows.discount,
            self.inputs(windows.last["observation"], carry(subgoal, start, positions[:, -1])),
        )


@dataclass(frozen=True)
class Decisions:
    """A high level's transitions: from a decision to `steps` later, on the sum of rewards, discounted once."""

    task: Task
    inputs: Inputs
    settings: DecisionsSettings
    steps: int
    choice: StoredSubgoal | StoredOption

    @property
    def cut(self) -> WindowSpec:
        cut = task_cut(self.task, self.settings, self.steps, self.choice.column)
        return replace(cut, every=cut.every + self.choice.every, at_decisions=True)

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs.size, self.choice.size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        s = self.settings
        goal, next_goal, rewards, discount = task_rewards(self.task, s, windows, rng)
        return Transitions(
            self.inputs(windows.first["observation"], goal),
            self.choice(windows, weights, rng),
            s.reward_scale * discounted_sum(rewards, windows.steps, 1),
            s.gamma ** (self.steps / s.gamma_steps if s.gamma_steps else 1) * discount,
            self.inputs(windows.last["observation"], next_goal),
        )
