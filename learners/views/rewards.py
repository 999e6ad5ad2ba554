"""What a window pays, toward the task's goal or toward a subgoal."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError, warn
from echelon.envs.task import Goals, Task, minus_distance, same_rewards
from echelon.learners.settings import RewardSettings
from echelon.replay.windows import Windows, WindowSpec

_ROUNDING_SHARE = 1e-3  # of rows, which float32 may put on the other side of a sparse reward's threshold


def discounted_sum(rewards: Array, steps: Array, gamma: float) -> Array:
    """Returns Σₜ γᵗ rₜ over the first `steps` [n] of rewards [n, c]."""
    t = np.arange(rewards.shape[1])
    return np.einsum("nc,c->n", np.where(t < steps[:, None], rewards, 0), (gamma**t).astype(np.float32))


def distance_rewards(positions: Array, place: Array, settings: RewardSettings) -> Array:
    """Returns each step's reward [n, c] for going along positions [n, c + 1, d] to a place [n, d].

    With dₜ the distance after step t, `progress` is dₜ₋₁ − dₜ − distance_cost · dₜ, and `plain` is −dₜ.
    """
    nearness = minus_distance(positions, place[:, None])
    if settings.reward == "progress":
        return np.diff(nearness, axis=1) + settings.distance_cost * nearness[:, 1:]
    return nearness[:, 1:]


def task_window_spec(task: Task, settings: RewardSettings, steps: int, *first: str) -> WindowSpec:
    """Returns the windows that `task_rewards` needs, with further columns of the `first` step."""
    spec = WindowSpec(steps, first=("observation", "goal", *first), last=("observation", "goal"), every=("reward",))
    if not task.goals:
        if settings.relabel or settings.reward == "progress":
            raise InputError(f'{task.name} has no goals, so relabel must be 0 and reward must be "plain"')
        return spec
    if settings.reward == "progress":
        check_progress_allowed(task)
    if settings.relabel and settings.reward == "plain" and task.goals.doubt:
        raise InputError(f"relabel must be 0 for {task.name}, since {task.goals.doubt}")
    hindsight = settings.relabel and not _draws_new_goals(task.goals)
    return replace(spec, track=task.goals.achieved, later=("observation",) if hindsight else ())


def check_progress_allowed(task: Task) -> None:
    """Raises `InputError` if paying for progress toward the task's goal would undo a sparse reward."""
    if task.goals and task.goals.sparse:
        raise InputError(
            f'{task.name} has a sparse reward here, and reward = "progress" would pay by the distance to its goal; '
            'give each network that pursues the task reward = "plain", or set task.reward=dense'
        )


def _draws_new_goals(goals: Goals) -> bool:
    """Returns whether relabelling draws from the training range. A goal from there hardly ever pays a sparse reward."""
    return bool(goals.bounds) and not goals.sparse


class TaskRewards(NamedTuple):
    """What n windows are worth, toward the goals that they are learned with."""

    goal: Array  # at the window's start
    next_goal: Array  # at its end
    rewards: Array  # [n, c]
    discount: Array  # [n], 0 where the episode ends within the window


def task_rewards(task: Task, settings: RewardSettings, windows: Windows, rng: np.random.Generator) -> TaskRewards:
    """Returns the windows' goals and rewards, after a share `settings.relabel` of them has been given a new goal.

    With the new goal come the rewards and the end that it would have brought.
    """
    result = TaskRewards(windows.first["goal"], windows.last["goal"], windows.every["reward"], windows.discount)
    relabelled = np.zeros(len(result.goal), bool)
    if task.goals and settings.relabel:
        result, relabelled = _relabel(task, settings, windows, result, rng)
    if settings.reward == "progress":
        result = result._replace(rewards=distance_rewards(windows.track, result.goal, settings))
    if task.goals and task.goals.terminated and relabelled.any():
        ends = np.zeros(result.rewards.shape, bool)
        ends[relabelled] = task.goals.terminated(windows.track[relabelled, 1:], result.goal[relabelled, None])
        result = _end_early(result, ends)
    return result


def _relabel(
    task: Task, settings: RewardSettings, windows: Windows, stored: TaskRewards, rng: np.random.Generator
) -> tuple[TaskRewards, Array]:
    """Returns `stored` with some new goals and their `plain` rewards, and which windows [n] got them.

    A new goal comes from the training range, or else it is a goal that was achieved later in the episode. A window that
    terminated keeps the goal that it ended on.
    """
    goals = task.goals
    assert goals
    count = len(stored.goal)
    new_goal = goals.draw(rng, count) if _draws_new_goals(goals) else windows.later["observation"][:, goals.achieved]
    relabelled = (rng.random(count) < settings.relabel) & (windows.discount > 0)
    rewards = stored.rewards
    if settings.reward == "plain" and goals.reward:
        goal = np.where(relabelled[:, None], new_goal, stored.goal)
        computed = goals.reward(windows.track[:, 1:], goal[:, None])
        if not _paid_as_computed(windows, computed, kept=~relabelled):
            warn(f"{task.name} pays other rewards than its compute_reward gives, so such batches keep their goals")
            relabelled[:] = False
        rewards = np.where(relabelled[:, None], computed, rewards)
    goal = np.where(relabelled[:, None], new_goal, stored.goal)
    next_goal = np.where(relabelled[:, None], new_goal, stored.next_goal)
    return TaskRewards(goal, next_goal, rewards, stored.discount), relabelled


def _paid_as_computed(windows: Windows, computed: Array, kept: Array) -> bool:
    """Returns whether the windows that `kept` their goal were paid what is computed for them.

    The trial of a task before its run cannot see what only a trained agent earns, such as a bonus at the goal.
    """
    same_goal = kept & (windows.first["goal"] == windows.last["goal"]).all(axis=1)
    wrong = same_goal & ~same_rewards(windows.every["reward"][:, 0], computed[:, 0])
    return bool(wrong.mean() <= _ROUNDING_SHARE)


def _end_early(result: TaskRewards, ends: Array) -> TaskRewards:
    """Ends each window at the first of its steps that `ends` [n, c] marks: nothing after that counts."""
    after_end = ends.cumsum(axis=1) > ends
    return result._replace(
        rewards=np.where(after_end, 0, result.rewards), discount=np.where(ends.any(axis=1), 0, result.discount)
    )
