"""The episodes that the trial plays."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.instance import Copy, GymSpec
from echelon.envs.gym.subprocess_instance import open_copy
from echelon.envs.task import finite

SHORT = 100  # steps


@dataclass(frozen=True)
class Episode:
    """The first steps of one episode, or all of them."""

    observations: Array  # [steps + 1, size]
    goals: Array  # [steps + 1, goal size]
    rewards: Array  # [steps]
    terminated: bool
    truncated: bool
    info_keys: set[str]

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    def begins_with(self, other: Episode) -> bool:
        if other.ended and (other.steps, other.terminated) != (self.steps, self.terminated):
            return False
        pairs = (self.observations, other.observations), (self.goals, other.goals), (self.rewards, other.rewards)
        return all(np.array_equal(ours[: len(theirs)], theirs, equal_nan=True) for ours, theirs in pairs)


def random_actions(outside: GymSpec, seed: int) -> Iterator[Array]:
    rng = np.random.default_rng(seed)
    while True:
        yield rng.uniform(-1, 1, outside.actions.low.size)


def play(
    outside: GymSpec,
    copy: Copy,
    seed: int,
    steps: int = SHORT,
    actions: Iterator[Array] | None = None,
    between: Callable[[], None] = lambda: None,
) -> Episode:
    """At most `steps` of an episode, by default of random actions. `between` is called before each step."""
    actions = actions or random_actions(outside, seed)
    states = [finite(outside.id, copy.reset(int(np.random.default_rng(seed).integers(2**32))))]
    rewards: list[float] = []
    info_keys: set[str] = set()
    terminated = truncated = False
    while len(rewards) < steps and not (terminated or truncated):
        between()
        outcome = copy.step(next(actions))
        if outcome.diverged:
            break
        states.append(finite(outside.id, outcome.state))
        rewards.append(outcome.reward)
        info_keys |= copy.info_keys()
        terminated, truncated = outcome.terminated, outcome.truncated
    observations, goals = (np.concatenate(values) for values in zip(*states, strict=True))
    return Episode(observations, goals, np.array(rewards), terminated, truncated, info_keys)


def play_fresh(outside: GymSpec, seed: int, steps: int = SHORT, actions: Iterator[Array] | None = None) -> Episode:
    """The first episode of a new copy, with the global generators in a known state."""
    with global_generators(0), closing(open_copy(outside)) as copy:
        return play(outside, copy, seed, steps, actions)


@contextmanager
def global_generators(seed: int | None = None) -> Iterator[None]:
    """Python's and NumPy's global generators start the block from `seed`, if given, and are put back after it."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
