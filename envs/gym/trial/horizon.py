"""How long the episodes of an environment without a registered time limit may be."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.instance import Copy, GymSpec
from echelon.envs.gym.subprocess_instance import open_copy
from echelon.envs.gym.trial.episodes import SHORT, Episode

DEFAULT_EPISODE_STEPS = 1000  # of an environment that never ends an episode
ENDLESS = 100_000  # an episode of so many steps is taken never to end
_HELD_STEPS = 10_000
_SECONDS = 30


@dataclass(frozen=True)
class Horizon:
    """What the trial found of the way that episodes end."""

    random_steps: int | None  # of an episode of random actions, if it ended
    ends: bool  # by itself, under some actions
    fault: str | None = None


def try_horizon(name: str, outside: GymSpec, first: Episode) -> Horizon:
    if first.ended:
        return Horizon(first.steps, ends=True)
    deadline = time.monotonic() + _SECONDS
    rng, shape = np.random.default_rng(0), (SHORT, outside.actions.low.size)
    with closing(open_copy(outside)) as copy:
        try:
            if steps := _steps_to_end(copy, (rng.uniform(-1, 1, shape) for _ in range(ENDLESS // SHORT)), deadline):
                return Horizon(steps, ends=True)
            # Random actions cancel out, and so miss an end that lies far away.
            held = ([np.full(shape, bound)] * (_HELD_STEPS // SHORT) for bound in (1.0, -1.0))
            return Horizon(None, ends=any(_steps_to_end(copy, blocks, deadline) for blocks in held))
        except TimeoutError:
            fault = (
                f"{name} has no time limit, and did not end an episode in the {_SECONDS} s of its trial. "
                "Set task.episode_steps to the most steps that an episode may have"
            )
            return Horizon(None, ends=False, fault=fault)


def _steps_to_end(copy: Copy, blocks: Iterable[Array], deadline: float) -> int | None:
    """Each block holds the actions of SHORT steps."""
    copy.reset(0)
    for number, actions in enumerate(blocks):
        if steps := copy.steps_to_end(actions):
            return number * SHORT + steps
        if time.monotonic() > deadline:
            raise TimeoutError
    return None
