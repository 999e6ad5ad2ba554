"""Playing a lane: a fixed group of environments, stepped as one batch through whole episodes.

In the shapes, n is the number of environments and T the steps of the batch's longest episode.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echelon.actors.behaviours import Behaviour, Mode, Start
from echelon.core.arrays import Array
from echelon.envs.task import Envs, State, Step, Task, check_finite
from echelon.replay.episodes import Episodes

COUNT_PREFIX = "count."  # a behaviour's column with this prefix is summed over each episode, as an outcome


@dataclass(frozen=True)
class Played:
    """Whole episodes as replay stores them, and how each one turned out."""

    episodes: Episodes
    outcomes: Mapping[str, Array]  # one value an episode: "return", "steps", "diverged" and the task's measures

    @staticmethod
    def join(parts: list[Played]) -> Played:
        episodes = Episodes.join([part.episodes for part in parts])
        outcomes = join_outcomes([part.outcomes for part in parts])
        return Played(episodes, outcomes)


def play_lane(task: Task, envs: Envs, behaviour: Behaviour, start: Start, quota: int) -> Played:
    """Plays one episode in each environment, again and again, until the episodes add up to `quota` steps."""
    parts = []
    steps = 0
    while steps < quota:
        rollout = _roll_out(task, envs, behaviour, start)
        played = _to_episodes(task, rollout)
        parts.append(played)
        steps += played.outcomes["steps"].sum()
    return Played.join(parts)


def join_outcomes(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Concatenates the outcomes of several batches of episodes.

    A measure that only some parts have, such as a success that is reported only when it comes, is 0 in the others.
    """
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: np.concatenate([_outcome_or_zeros(part, name) for part in parts]) for name in names}


def _outcome_or_zeros(outcomes: Mapping[str, Array], name: str) -> Array:
    if name in outcomes:
        return outcomes[name]
    episodes = len(next(iter(outcomes.values())))
    return np.zeros(episodes, bool)


@dataclass(frozen=True)
class _Rollout:
    """One episode in each environment, step by step. An environment's rows mean nothing after its episode's end."""

    states: list[State]  # T + 1
    steps: list[Step]  # T
    choices: dict[str, list[Array]]  # the behaviour's columns, T arrays [n, ...] each
    lengths: Array  # [n], counting a last step that diverged


def _roll_out(task: Task, envs: Envs, behaviour: Behaviour, start: Start) -> _Rollout:
    """Resets every environment, and steps them together until the last episode has ended."""
    task_rng, behaviour_rng = start.rng.spawn(2)
    state = check_finite(task.name, envs.reset(task_rng, start.mode is Mode.EVALUATE))
    playing = np.ones(len(state.observation), bool)  # changed in place, since the behaviour holds it too
    act = behaviour.begin(replace(start, rng=behaviour_rng, live=playing))

    states = [state]
    steps: list[Step] = []
    choices: dict[str, list[Array]] = defaultdict(list)
    lengths = np.full(len(playing), task.step_limit, np.int32)
    for step_number in range(task.step_limit):
        for name, value in act(step_number, state).items():
            choices[name].append(np.array(value))  # a copy, since a behaviour may reuse its arrays
        step = envs.step(choices["action"][-1], playing)
        state = check_finite(task.name, step.state)
        steps.append(step)
        states.append(state)

        ended = step.terminated | step.truncated | step.diverged
        if np.count_nonzero(ended):  # cheaper than any()
            lengths[playing & ended] = step_number + 1
            playing &= ~ended
            if not playing.any():
                break
    return _Rollout(states, steps, choices, lengths)


def _to_episodes(task: Task, rollout: _Rollout) -> Played:
    """Cuts each environment's episode out of a rollout, without a step that diverged."""
    last_steps = [rollout.steps[length - 1] for length in rollout.lengths]
    diverged = np.array([step.diverged[env] for env, step in enumerate(last_steps)])
    terminated = np.array([step.terminated[env] for env, step in enumerate(last_steps)]) & ~diverged
    lengths = np.where(diverged, rollout.lengths - 1, rollout.lengths)
    if not lengths.any():
        raise FloatingPointError(f"the simulation of {task.name} diverges at its first step")

    remaining = lengths[:, None] - np.arange(len(rollout.states), dtype=np.int32)  # [n, T + 1]
    columns = {
        **_step_columns(task, rollout, remaining),
        "observation": _by_episode([state.observation for state in rollout.states]),
        "goal": _by_episode([state.goal for state in rollout.states]),
        "remaining": remaining,
        "terminated": (remaining == 0) & terminated[:, None],
    }
    outcomes = {
        "return": np.ascontiguousarray(columns["reward"]).sum(axis=1, dtype=np.float64),
        "steps": lengths,
        "diverged": diverged,
        **_counts(columns),
        **{name: _final_measure(last_steps, name) for name in rollout.steps[-1].measures},
    }
    stored = (remaining >= 0) & (lengths[:, None] > 0)  # an episode of no steps has no rows
    episodes = Episodes({name: column[stored] for name, column in columns.items()})
    return Played(episodes, outcomes)


def _step_columns(task: Task, rollout: _Rollout, remaining: Array) -> dict[str, Array]:
    """Returns the behaviour's columns and the reward, [n, T + 1, ...] each, with zeros from an episode's end on."""
    by_step = dict(rollout.choices)
    by_step["reward"] = [step.reward.astype(np.float32) for step in rollout.steps]
    if "decision" not in by_step:
        by_step["decision"] = [np.ones(len(remaining), bool)] * len(rollout.steps)

    columns = {}
    for name, values in by_step.items():
        column = _by_episode([*values, values[-1]])  # one more row, for the last state
        column[remaining <= 0] = 0
        if not np.isfinite(column).all():
            raise FloatingPointError(f"an episode of {task.name} has a non-finite {name}")
        columns[name] = column
    return columns


def _counts(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Returns each episode's sum [n] of every counted column."""
    counted = [name for name in columns if name.startswith(COUNT_PREFIX)]
    return {name.removeprefix(COUNT_PREFIX): columns[name].sum(axis=1) for name in counted}


def _final_measure(last_steps: Sequence[Step], name: str) -> Array:
    """Returns a measure [n] at each episode's last step, or False where the task had not yet reported it."""
    values = []
    for env, step in enumerate(last_steps):
        measure = step.measures.get(name)
        values.append(False if measure is None else measure[env])
    return np.array(values)


def _by_episode(by_step: list[Array]) -> Array:
    """Stacks one array [n, ...] for each step as [n, steps, ...]."""
    return np.array(by_step).swapaxes(0, 1)
