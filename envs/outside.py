"""Turning a Gymnasium id into a task, by looking at its spaces and trying it briefly."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from ..runs.errors import InputError, unknown
from .goal_reward import goal_reward
from .outside_batch import Outside, has_goals
from .settings import OutsideSettings
from .task import Goals, Subgoals, Task, finite

DEFAULT_EPISODE_STEPS = 1000
_TRIAL_STEPS = 100
_WHOLE_TRIAL_STEPS = 10_000  # some environments speak of success only when an episode ends
_TRIAL_EPISODES = 8  # for the spread of positions and goals
_LARGEST_OBSERVATION = 4096


def outside_task(name: str, env_id: str, settings: OutsideSettings) -> Task:
    limit = settings.episode_steps or gymnasium.spec(env_id).max_episode_steps or DEFAULT_EPISODE_STEPS
    with closing(gymnasium.make(env_id, limit, disable_env_checker=True, **settings.args)) as env:
        assert env.spec
        outside = Outside(env.spec, _observations(name, env), _actions(name, env), settings.success)
        outside = replace(outside, size=outside.read(env.reset(seed=0)[0]).observation.size)
    trial = _Trial(outside, 0, _WHOLE_TRIAL_STEPS)
    size, goal_size = trial.observations.shape[1], trial.goals.shape[1]
    success = settings.success or next((key for key in ("is_success", "success") if key in trial.info_keys), None)
    if success and trial.ended and success not in trial.info_keys:
        raise InputError(f"task.success: {unknown('key of info', success, trial.info_keys)}")
    outside = replace(outside, success=success)

    goals = None
    if has_goals(outside.space):
        achieved = tuple(range(size - goal_size, size))
        goals = Goals(
            achieved, goal_reward(outside, trial.observations[:_TRIAL_STEPS, achieved], trial.goals[:_TRIAL_STEPS])
        )
    position = settings.position or (goals.achieved if goals else None)
    if position and max(position) >= size:
        raise InputError(f"task.position names entry {max(position)}, but {name} has entries 0 to {size - 1}")
    if settings.reach and not position:
        raise InputError("task.reach needs task.position")
    subgoals = None
    if position:
        with_goals = goals is not None and position == goals.achieved
        subgoals = Subgoals(position, settings.reach or _spread(outside, position, with_goals))
    return Task(
        name=name,
        family="outside",
        observation_size=size,
        action_low=outside.actions.low,
        action_high=outside.actions.high,
        episode_steps=limit,
        make=outside.make,
        read=outside.read,
        goals=goals,
        subgoals=subgoals,
        random_steps=len(trial.rewards) if trial.ended else None,
        repeatable=trial.begins_with(_Trial(outside, 0, crowded=True)),
    )


def _actions(name: str, env: gymnasium.Env[Any, Any]) -> Box:
    space = env.action_space
    if not isinstance(space, Box) or space.dtype.kind != "f":
        raise InputError(f"{name} has the action space {space}; Echelon needs continuous actions, a Box of floats")
    if not space.is_bounded():
        raise InputError(f"{name} has unbounded actions, {space}; give it finite bounds")
    return space


def _observations(name: str, env: gymnasium.Env[Any, Any]) -> gymnasium.Space[Any]:
    space = env.observation_space
    if not space.is_np_flattenable:
        raise InputError(f"{name} has the observation space {space}, which is not a fixed number of values")
    if (size := gymnasium.spaces.flatdim(space)) > _LARGEST_OBSERVATION:
        raise InputError(
            f"{name} observes {size:,} values; the networks take states of up to {_LARGEST_OBSERVATION:,}, not images"
        )
    if has_goals(space) and not env.has_wrapper_attr("compute_reward"):
        raise InputError(f"{name} has achieved_goal and desired_goal, but no compute_reward to score other goals")
    return space


class _Trial:
    """The first `steps` of an episode of random actions.

    A `crowded` trial is played as training would play it: after another episode, and beside a second copy of
    the environment. That shows up state that outlives a reset, and a random generator that copies share.
    """

    def __init__(self, outside: Outside, seed: int, steps: int = _TRIAL_STEPS, crowded: bool = False) -> None:
        copies = 1 + crowded
        with closing(outside.make(copies)) as batch:
            for each in [seed + 1] * crowded + [seed]:
                states, rng = [batch.reset(np.random.default_rng(each), False)], np.random.default_rng(each)
                self.rewards, playing = [], np.ones(copies, bool)
                self.info_keys: set[str] = set()
                while playing[0] and len(states) <= steps:
                    step = batch.step(rng.uniform(-1, 1, (1, outside.actions.low.size)).repeat(copies, 0), playing)
                    states.append(finite(outside.spec.id, step.state))
                    self.rewards.append(step.reward[0])
                    self.info_keys |= set(map(str, batch.infos[0]))
                    playing &= ~(step.terminated | step.truncated)
        self.ended = not playing[0]
        self.observations, self.goals = (np.stack(values)[:, 0] for values in zip(*states, strict=True))

    def begins_with(self, other: _Trial) -> bool:
        pairs = [(getattr(self, name), getattr(other, name)) for name in ("observations", "goals", "rewards")]
        return all(np.array_equal(ours[: len(theirs)], theirs, equal_nan=True) for ours, theirs in pairs)


def _spread(outside: Outside, position: tuple[int, ...], with_goals: bool) -> float:
    trials = [_Trial(outside, seed) for seed in range(_TRIAL_EPISODES)]
    places = [trial.observations[:, position] for trial in trials] + [trial.goals for trial in trials if with_goals]
    spread = float(f"{np.ptp(np.concatenate(places), axis=0).max() / 2:.2g}")
    if not spread > 0:
        raise InputError("the position never moves under random actions, so set the size of subgoals with task.reach")
    return spread
