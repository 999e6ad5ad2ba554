"""The episodes that the trial plays."""

import random
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.gym.env_copy import EnvCopy
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec
from echelon.envs.task import check_finite

SHORT_STEPS = 100  # of most episodes that the trial plays


@dataclass(frozen=True)
class Episode:
    """The first steps of one episode, or all of them."""

    observations: Array  # [steps + 1, size]
    goals: Array  # [steps + 1, goal size]
    rewards: Array  # [steps]
    terminated: bool
    truncated: bool
    info_keys: set[str]
    success_fault: str | None  # the first of its steps'

    @property
    def steps(self) -> int:
        return len(self.rewards)

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated

    def begins_with(self, other: Episode) -> bool:
        """Returns whether `other` is exactly this episode, or its first steps."""
        if other.ended and (other.steps, other.terminated) != (self.steps, self.terminated):
            return False
        pairs = (self.observations, other.observations), (self.goals, other.goals), (self.rewards, other.rewards)
        return all(np.array_equal(ours[: len(theirs)], theirs, equal_nan=True) for ours, theirs in pairs)


def random_actions(spec: GymSpec, seed: int) -> Iterator[Array]:
    """Yields an agent's actions, drawn uniformly."""
    rng = np.random.default_rng(seed)
    while True:
        yield spec.actions.random(rng, 1)[0]


def play(
    spec: GymSpec,
    copy: EnvCopy,
    seed: int,
    steps: int = SHORT_STEPS,
    actions: Iterator[Array] | None = None,
    between: Callable[[], None] = lambda: None,
) -> Episode:
    """Plays at most `steps` of an episode, by default of random actions. `between` is called before each step."""
    actions = actions or random_actions(spec, seed)
    reset_seed = int(np.random.default_rng(seed).integers(2**32))
    states = [check_finite(spec.id, copy.reset(reset_seed))]
    rewards: list[float] = []
    info_keys: set[str] = set()
    success_fault = None
    terminated = truncated = False
    while len(rewards) < steps and not (terminated or truncated):
        between()
        outcome = copy.step(next(actions))
        if outcome.diverged:
            break
        states.append(check_finite(spec.id, outcome.state))
        rewards.append(outcome.reward)
        info_keys |= copy.info_keys()
        success_fault = success_fault or outcome.success_fault
        terminated, truncated = outcome.terminated, outcome.truncated
    observations = np.concatenate([state.observation for state in states])
    goals = np.concatenate([state.goal for state in states])
    return Episode(observations, goals, np.array(rewards), terminated, truncated, info_keys, success_fault)


def play_fresh(spec: GymSpec, seed: int, steps: int = SHORT_STEPS, actions: Iterator[Array] | None = None) -> Episode:
    """Plays the first episode of a new copy, with the global generators in a known state."""
    with global_generators(0), closing(open_copy(spec)) as copy:
        return play(spec, copy, seed, steps, actions)


@contextmanager
def global_generators(seed: int | None = None) -> Iterator[None]:
    """Restores Python's and NumPy's global generators after the block. They start it from `seed`, if given."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    if seed is not None:
        random.seed(seed)
        np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
