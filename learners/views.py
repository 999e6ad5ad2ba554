"""Views: how raw windows become the transitions of a low level, a high level or a flat agent."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..envs.mazes import minus_distance
from ..envs.task import Array, Goals, Task
from ..policies.inputs import Inputs
from ..policies.mlp import Actor, Weights
from ..policies.subgoals import carry, progress
from ..replay.windows import Cut, Windows
from .network import Transitions
from .relabelling import candidate_subgoals, discounted_sum, likeliest_subgoal, replace_some
from .settings import HighSettings, LowSettings, TD3Settings


@dataclass(frozen=True)
class SubgoalSteps:
    """A low level's transitions, as if the subgoal never changed."""

    task: Task
    goals: Goals
    inputs: Inputs
    settings: LowSettings

    @property
    def cut(self) -> Cut:
        return Cut(self.settings.n, first=("observation", "subgoal", "action"), last=("observation",))

    @property
    def sizes(self) -> tuple[int, int]:
        observation = self.task.blank().observation
        return self.inputs(observation, observation[:, self.goals.position]).shape[1], self.task.action_size

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        s, reach = self.settings, self.goals.reach
        before, after = windows.first["observation"], windows.last["observation"]
        stored = windows.first["subgoal"]
        subgoal = replace_some(stored, rng.uniform(-reach, reach, stored.shape).astype(np.float32), s.relabel, rng)
        next_subgoal = carry(subgoal, before[:, self.goals.position], after[:, self.goals.position])
        reward = minus_distance(0, next_subgoal)
        if s.reward == "progress":
            reward = reward - minus_distance(0, subgoal)
        return Transitions(
            self.inputs(before, subgoal),
            windows.first["action"] / s.action_range,
            s.reward_scale * reward,
            s.gamma**windows.steps * windows.discount,
            self.inputs(after, next_subgoal),
        )


@dataclass(frozen=True)
class DecisionWindows:
    """A high level's transitions: from a decision to `steps` later, discounted once."""

    task: Task
    goals: Goals
    inputs: Inputs
    settings: HighSettings
    steps: int

    @property
    def cut(self) -> Cut:
        return Cut(self.steps, ("observation", "goal", "subgoal"), ("observation",), (), at_decisions=True)

    @property
    def sizes(self) -> tuple[int, int]:
        return self.inputs(*self.task.blank()).shape[1], len(self.goals.position)

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        s = self.settings
        before, after = windows.first["observation"], windows.last["observation"]
        goal = replace_some(windows.first["goal"], self.goals.draw(rng, len(before)), s.relabel, rng)
        reward = progress(before[:, self.goals.achieved], after[:, self.goals.achieved], goal)
        return Transitions(
            self.inputs(before, goal),
            windows.first["subgoal"] / self.goals.reach,
            s.reward_scale * reward,
            s.gamma * windows.discount,
            self.inputs(after, goal),
        )
