"""How long the episodes of an environment without a registered time limit may be."""

import time
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec
from echelon.envs.gym.trial.episodes import SHORT_STEPS, Episode

DEFAULT_EPISODE_STEPS = 1000  # of an environment that never ends an episode
ENDLESS_STEPS = 100_000  # an episode of so many steps is taken never to end
_HELD_STEPS = 10_000  # for which the largest action is held, and then the smallest
_SEARCH_SECONDS = 30


@dataclass(frozen=True)
class Horizon:
    """What the trial found of the way that episodes end."""

    random_steps: int | None  # of an episode of random actions, if it ended
    ends: bool  # by itself, under some actions
    fault: str | None = None

    @property
    def own_limit(self) -> int:
        """The steps at which Echelon cuts an episode. One that can end by itself gets all the time that it needs."""
        return ENDLESS_STEPS if self.ends else DEFAULT_EPISODE_STEPS


def try_horizon(name: str, spec: GymSpec, first: Episode) -> Horizon:
    """Finds out whether episodes end by themselves: under random actions, or else under constant ones."""
    if first.ended:
        return Horizon(first.steps, ends=True)
    deadline = time.monotonic() + _SEARCH_SECONDS
    rng = np.random.default_rng(0)
    random_blocks = (spec.actions.random(rng, SHORT_STEPS) for _ in range(ENDLESS_STEPS // SHORT_STEPS))
    with closing(open_copy(spec)) as copy:
        try:
            if steps := _steps_to_end(copy, random_blocks, deadline):
                return Horizon(steps, ends=True)
            # Random actions cancel out, and so miss an end that lies far away.
            for action in spec.actions.extremes():
                held_blocks = [np.array([action] * SHORT_STEPS)] * (_HELD_STEPS // SHORT_STEPS)
                if _steps_to_end(copy, held_blocks, deadline):
                    return Horizon(None, ends=True)
            return Horizon(None, ends=False)
        except TimeoutError:
            fault = (
                f"{name} has no time limit, and did not end an episode in the {_SEARCH_SECONDS} s of its trial. "
                "Set task.episode_steps to the most steps that an episode may have"
            )
            return Horizon(None, ends=False, fault=fault)


def _steps_to_end(copy: EnvCopy, blocks: Iterable[Array], deadline: float) -> int | None:
    """Returns the length of an episode of these actions, if it ends. Each block holds SHORT_STEPS of them."""
    copy.reset(0)
    for number, actions in enumerate(blocks):
        if steps := copy.steps_to_end(actions):
            return number * SHORT_STEPS + steps
        if time.monotonic() > deadline:
            raise TimeoutError
    return None
