"""Playing a lane: a fixed group of environments, stepped as one batch through whole episodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from echelon.actors.behaviours import Behaviour, Mode, Start
from echelon.core.arrays import Array
from echelon.envs.task import Envs, State, Step, Task, finite
from echelon.replay.episodes import Episodes

COUNTED = "count."  # a behaviour's column with this prefix is summed over each episode, as an outcome


@dataclass(frozen=True)
class Played:
    episodes: Episodes
    outcomes: Mapping[str, Array]  # one value an episode: "return", "steps", "diverged" and the task's measures

    @staticmethod
    def join(parts: list[Played]) -> Played:
        return Played(
            Episodes.join([part.episodes for part in parts]), join_outcomes([part.outcomes for part in parts])
        )


def join_outcomes(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """A measure that only some parts have, such as a success that is told only when it comes, is 0 in the others."""
    names = dict.fromkeys(name for part in parts for name in part)
    absent = [np.zeros(len(next(iter(part.values()))), bool) for part in parts]
    return {
        name: np.concatenate([part.get(name, zeros) for part, zeros in zip(parts, absent, strict=True)])
        for name in names
    }


def play_lane(task: Task, envs: Envs, behaviour: Behaviour, start: Start, quota: int) -> Played:
    """Play one episode in each environment, again and again until they add up to `quota` steps."""
    parts, steps = [], 0
    while steps < quota:
        parts.append(_play_together(task, envs, behaviour, start))
        steps += parts[-1].outcomes["steps"].sum()
    return Played.join(parts)


def _play_together(task: Task, envs: Envs, behaviour: Behaviour, start: Start) -> Played:
    task_rng, behaviour_rng = start.rng.spawn(2)
    states = [finite(task.name, envs.reset(task_rng, start.mode is Mode.EVALUATE))]
    playing = np.ones(len(states[0].observation), bool)
    act = behaviour.begin(replace(start, rng=behaviour_rng, live=playing))
    lengths = np.full(len(playing), task.step_limit, np.int32)
    steps: list[Step] = []
    acts: dict[str, list[Array]] = defaultdict(list)
    while len(steps) < task.step_limit:
        for name, value in act(len(steps), states[-1]).items():
            acts[name].append(np.array(value))
        step = envs.step(acts["action"][-1], playing)
        steps.append(step)
        states.append(finite(task.name, step.state))
        if np.count_nonzero(ended := step.terminated | step.truncated | step.diverged):
            lengths[playing & ended] = len(steps)
            playing &= ~ended
            if not playing.any():
                break

    each = np.arange(len(playing))
    lasts = [steps[length - 1] for length in lengths]
    diverged = np.array([last.diverged[i] for i, last in enumerate(lasts)])
    terminated = np.array([last.terminated[i] for i, last in enumerate(lasts)]) & ~diverged
    lengths -= diverged
    if not lengths.any():
        raise FloatingPointError(f"the simulation of {task.name} diverges at its first step")

    remaining = lengths[:, None] - np.arange(len(states), dtype=np.int32)  # [n, steps + 1]
    acts["reward"] = [step.reward.astype(np.float32) for step in steps]
    acts.setdefault("decision", [np.ones(len(each), bool)] * len(steps))
    columns = {name: _by_episode([*values, values[-1]]) for name, values in acts.items()}
    for name, column in columns.items():
        column[remaining <= 0] = 0
        if not np.isfinite(column).all():
            raise FloatingPointError(f"an episode of {task.name} has a non-finite {name}")
    columns |= {name: _by_episode(values) for name, *values in zip(State._fields, *states, strict=True)}
    columns |= {"remaining": remaining, "terminated": (remaining == 0) & terminated[:, None]}
    outcomes = {
        "return": np.ascontiguousarray(columns["reward"]).sum(axis=1, dtype=np.float64),
        "steps": lengths,
        "diverged": diverged,
        **{name.removeprefix(COUNTED): each.sum(axis=1) for name, each in columns.items() if name.startswith(COUNTED)},
        **{name: np.array([_measure(last, name, i) for i, last in enumerate(lasts)]) for name in steps[-1].measures},
    }
    stored = (remaining >= 0) & (lengths[:, None] > 0)
    return Played(Episodes({name: column[stored] for name, column in columns.items()}), outcomes)


def _measure(step: Step, name: str, env: int) -> object:
    values = step.measures.get(name)
    return False if values is None else values[env]


def _by_episode(steps: list[Array]) -> Array:
    return np.array(steps).swapaxes(0, 1)
