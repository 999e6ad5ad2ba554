"""Whether a goal environment's `compute_reward` and `compute_terminated` say what its steps do."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import described
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.goal_reward import GoalFunction, call_on_goals
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GOAL_KEYS, GymSpec, layers
from echelon.envs.gym.trial.episodes import Episode, play
from echelon.envs.task import Goals, same_rewards

_REWARD = "compute_reward"
_TERMINATED = "compute_terminated"


@dataclass(frozen=True)
class _Steps:
    """The steps of several episodes, one to a row."""

    achieved: Array  # after the step
    goal: Array  # before it
    next_goal: Array
    reward: Array
    terminated: Array

    @staticmethod
    def of(episodes: Sequence[Episode], achieved: tuple[int, ...]) -> _Steps:
        return _Steps(
            np.concatenate([each.observations[1:, achieved] for each in episodes]),
            np.concatenate([each.goals[:-1] for each in episodes]),
            np.concatenate([each.goals[1:] for each in episodes]),
            np.concatenate([each.rewards for each in episodes]),
            np.concatenate([(np.arange(each.steps) == each.steps - 1) & each.terminated for each in episodes]),
        )

    def with_reached_goals(self) -> tuple[Array, Array]:
        """Returns pairs of goals such as relabelling makes: the stored ones, and as many that were reached."""
        return np.concatenate([self.achieved, self.achieved]), np.concatenate([self.goal, self.achieved])


def try_goals(spec: GymSpec, episodes: Sequence[Episode]) -> Goals:
    """Returns an environment's goal space, with a `doubt` if relabelled goals would get the wrong reward."""
    size = episodes[0].observations.shape[1]
    goal_size = episodes[0].goals.shape[1]
    achieved = tuple(range(size - goal_size, size))
    steps = _Steps.of(episodes, achieved)
    with closing(open_copy(spec)) as copy:  # which is never reset, as in the learner
        try:
            reward = _goal_function(spec, copy, _REWARD, steps)
        except FloatingPointError:
            raise
        except Exception as error:
            return Goals(achieved, None, doubt=f"its {_REWARD} fails without a step's info ({described(error)})")
        doubt = _disagreement(spec, copy, steps)
        terminated = _terminated(spec, copy, steps)
    if not doubt and not spec.isolated and np.ptp(steps.reward) == 0:
        doubt = _changed_by_wrappers(spec)
    return Goals(achieved, reward, terminated=terminated, doubt=doubt)


def _goal_function(spec: GymSpec, copy: EnvCopy, function: str, steps: _Steps) -> GoalFunction:
    """Returns one of the environment's functions. It takes whole batches if that gives the same as single goals."""
    pairs = steps.with_reached_goals()
    expected = call_on_goals(copy, spec.id, function, False, *pairs)
    batched = False
    with suppress(Exception):
        batched = np.allclose(call_on_goals(copy, spec.id, function, True, *pairs), expected)
    return GoalFunction(spec, function, batched)


def _disagreement(spec: GymSpec, copy: EnvCopy, steps: _Steps) -> str | None:
    """Describes the first step that paid something other than `compute_reward` gives, if there is one."""
    # A goal that moves may do so before the step is paid, or after.
    before = call_on_goals(copy, spec.id, _REWARD, False, steps.achieved, steps.goal)
    after = call_on_goals(copy, spec.id, _REWARD, False, steps.achieved, steps.next_goal)
    wrong = np.flatnonzero(~(same_rewards(steps.reward, before) | same_rewards(steps.reward, after)))
    if not len(wrong):
        return None
    return (
        f"a step paid {steps.reward[wrong[0]]:.4g} where its {_REWARD} gives {before[wrong[0]]:.4g} "
        "(is part of the reward in info, or does a wrapper change rewards or goals?)"
    )


def _terminated(spec: GymSpec, copy: EnvCopy, steps: _Steps) -> GoalFunction | None:
    """Returns `compute_terminated`, if the environment has it and reaching a goal ends an episode."""
    try:
        at_goal = call_on_goals(copy, spec.id, _TERMINATED, False, steps.achieved, steps.achieved)
        as_played = call_on_goals(copy, spec.id, _TERMINATED, False, steps.achieved, steps.goal)
    except Exception:  # it is optional, and often left abstract
        return None
    if not at_goal.any() or as_played[~steps.terminated].any():
        return None
    return _goal_function(spec, copy, _TERMINATED, steps)


def _changed_by_wrappers(spec: GymSpec) -> str | None:
    """Returns a doubt if wrappers change a sparse reward. Random actions seldom earn one, so one is sent through."""
    with closing(EnvCopy(spec)) as copy:
        owners = [layer for layer in layers(copy.env) if hasattr(type(layer), _REWARD)]
        if not owners:
            return None
        step = owners[0].step
        compute_reward = getattr(owners[0], _REWARD)
        sent = []

        def paying(action: Any) -> Any:
            observation, _, *rest = step(action)
            achieved, desired = (np.array(observation[key]) for key in GOAL_KEYS)
            reward = compute_reward(achieved, achieved, {})
            sent.extend([*achieved.ravel(), *desired.ravel(), *np.ravel(reward)])
            return observation, reward, *rest

        vars(owners[0])["step"] = paying
        try:
            episode = play(spec, copy, 0, steps=1)
        except LookupError, TypeError:  # the goals are a wrapper's, so there are none to compare them with
            return None
    goal = episode.goals[-1]
    received = np.concatenate([episode.observations[-1, -len(goal) :], goal, episode.rewards])
    if len(sent) == len(received) and np.allclose(sent, received):
        return None
    return f"a wrapper changes its rewards or goals, and has no {_REWARD} to match"
