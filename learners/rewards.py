"""What a window pays, toward the task's goal or toward a subgoal."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..envs.mazes import minus_distance
from ..envs.task import Array, Task
from ..replay.windows import Cut, Windows
from ..runs.errors import InputError
from .settings import ValueSettings


def discounted_sum(rewards: Array, steps: Array, gamma: float) -> Array:
    """Σₜ γᵗ rₜ over the first `steps` [n] of rewards [n, c]."""
    t = np.arange(rewards.shape[1])
    return np.einsum("nc,c->n", np.where(t < steps[:, None], rewards, 0), (gamma**t).astype(np.float32))


def distance_rewards(positions: Array, place: Array, settings: ValueSettings) -> Array:
    """Each step's reward [n, c] for going along positions [n, c + 1, d] to a place [n, d].

    With dₜ the distance after step t, `progress` is dₜ₋₁ − dₜ − distance_cost · dₜ, and `plain` is −dₜ.
    """
    nearness = minus_distance(positions, place[:, None])
    if settings.reward == "progress":
        return np.diff(nearness, axis=1) + settings.distance_cost * nearness[:, 1:]
    return nearness[:, 1:]


def task_cut(task: Task, settings: ValueSettings, steps: int, *first: str) -> Cut:
    """The windows that `task_rewards` needs, with further columns of the first step."""
    cut = Cut(steps, ("observation", "goal", *first), ("observation", "goal"), ("reward",))
    if task.goals:
        if settings.relabel and settings.reward == "plain" and not task.goals.reward:
            raise InputError(f"the compute_reward of {task.name} fails without a step's info, so relabel must be 0")
        hindsight = settings.relabel and not task.goals.bounds
        return replace(cut, track=task.goals.achieved, later=("observation",) if hindsight else ())
    if settings.relabel or settings.reward == "progress":
        raise InputError(f'{task.name} has no goals, so relabel must be 0 and reward must be "plain"')
    return cut


def task_rewards(
    task: Task, settings: ValueSettings, windows: Windows, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The goal at a window's start and at its end, and each step's reward [n, c].

    A share of the windows get a new goal: from the training range if the task names one, or else a goal
    that was achieved later in the episode. A window that terminated keeps the goal that it ended on.
    """
    goal, next_goal, rewards = windows.first["goal"], windows.last["goal"], windows.every["reward"]
    if (goals := task.goals) and settings.relabel:
        new = goals.draw(rng, len(goal)) if goals.bounds else windows.later["observation"][:, goals.achieved]
        relabelled = ((rng.random(len(goal)) < settings.relabel) & (windows.discount > 0))[:, None]
        goal, next_goal = np.where(relabelled, new, goal), np.where(relabelled, new, next_goal)
        if settings.reward == "plain" and goals.reward:
            rewards = np.where(relabelled, goals.reward(windows.track[:, 1:], goal[:, None]), rewards)
    return (
        goal,
        next_goal,
        distance_rewards(windows.track, goal, settings) if settings.reward == "progress" else rewards,
    )
