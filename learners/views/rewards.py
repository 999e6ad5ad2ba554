"""What a window pays, toward the task's goal or toward a subgoal."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError, warn
from echelon.envs.task import Task, minus_distance, same_rewards
from echelon.learners.settings import RewardSettings
from echelon.replay.windows import Windows, WindowSpec

_ROUNDING_SHARE = 1e-3  # of rows, which float32 may put on the other side of a sparse reward's threshold


def discounted_sum(rewards: Array, steps: Array, gamma: float) -> Array:
    """Σₜ γᵗ rₜ over the first `steps` [n] of rewards [n, c]."""
    t = np.arange(rewards.shape[1])
    return np.einsum("nc,c->n", np.where(t < steps[:, None], rewards, 0), (gamma**t).astype(np.float32))


def distance_rewards(positions: Array, place: Array, settings: RewardSettings) -> Array:
    """Each step's reward [n, c] for going along positions [n, c + 1, d] to a place [n, d].

    With dₜ the distance after step t, `progress` is dₜ₋₁ − dₜ − distance_cost · dₜ, and `plain` is −dₜ.
    """
    nearness = minus_distance(positions, place[:, None])
    if settings.reward == "progress":
        return np.diff(nearness, axis=1) + settings.distance_cost * nearness[:, 1:]
    return nearness[:, 1:]


def task_cut(task: Task, settings: RewardSettings, steps: int, *first: str) -> WindowSpec:
    """The windows that `task_rewards` needs, with further columns of the first step."""
    cut = WindowSpec(steps, ("observation", "goal", *first), ("observation", "goal"), ("reward",))
    if task.goals:
        if settings.relabel and settings.reward == "plain" and task.goals.doubt:
            raise InputError(f"relabel must be 0 for {task.name}, since {task.goals.doubt}")
        hindsight = settings.relabel and not task.goals.bounds
        return replace(cut, track=task.goals.achieved, later=("observation",) if hindsight else ())
    if settings.relabel or settings.reward == "progress":
        raise InputError(f'{task.name} has no goals, so relabel must be 0 and reward must be "plain"')
    return cut


class TaskRewards(NamedTuple):
    """What n windows are worth, toward the goals that they are learned with."""

    goal: Array  # at the window's start
    next_goal: Array  # at its end
    rewards: Array  # [n, c]
    discount: Array  # [n], 0 where the episode ends within the window


def task_rewards(task: Task, settings: RewardSettings, windows: Windows, rng: np.random.Generator) -> TaskRewards:
    """A share of the windows get a new goal, and with it the rewards and the end that this goal would have brought.

    It comes from the training range if the task names one, or else it is a goal that was achieved later in the
    episode. A window that terminated keeps the goal that it ended on.
    """
    goal, next_goal, rewards = windows.first["goal"], windows.last["goal"], windows.every["reward"]
    relabelled = np.zeros(len(goal), bool)
    if (goals := task.goals) and settings.relabel:
        new = goals.draw(rng, len(goal)) if goals.bounds else windows.later["observation"][:, goals.achieved]
        relabelled = (rng.random(len(goal)) < settings.relabel) & (windows.discount > 0)
        if settings.reward == "plain" and goals.reward:
            computed = goals.reward(windows.track[:, 1:], np.where(relabelled[:, None], new, goal)[:, None])
            if not _agree(windows, computed, ~relabelled):
                warn(f"{task.name} pays other rewards than its compute_reward gives, so such batches keep their goals")
                relabelled[:] = False
            rewards = np.where(relabelled[:, None], computed, rewards)
        goal = np.where(relabelled[:, None], new, goal)
        next_goal = np.where(relabelled[:, None], new, next_goal)
    if settings.reward == "progress":
        rewards = distance_rewards(windows.track, goal, settings)
    if not (goals and goals.terminated and relabelled.any()):
        return TaskRewards(goal, next_goal, rewards, windows.discount)
    ends = np.zeros(rewards.shape, bool)
    ends[relabelled] = goals.terminated(windows.track[relabelled, 1:], goal[relabelled, None])
    after_end = ends.cumsum(axis=1) > ends
    return TaskRewards(
        goal, next_goal, np.where(after_end, 0, rewards), np.where(ends.any(axis=1), 0, windows.discount)
    )


def _agree(windows: Windows, computed: Array, kept: Array) -> bool:
    """Whether windows that kept their goal were paid what is computed for them.

    The trial cannot see what only a trained agent earns, such as a bonus at the goal.
    """
    steady = kept & (windows.first["goal"] == windows.last["goal"]).all(axis=1)
    wrong = steady & ~same_rewards(windows.every["reward"][:, 0], computed[:, 0])
    return bool(wrong.mean() <= _ROUNDING_SHARE)
