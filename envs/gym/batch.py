"""Copies of a Gymnasium environment, stepped as a batch."""

from contextlib import ExitStack, closing

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.gym.isolation import open_copy
from echelon.envs.gym.spec import GymSpec
from echelon.envs.task import Envs, State, Step

_MOST_SKIPPED = 100  # episodes


class GymBatch(Envs):
    """`size` copies of one environment. It measures success if it has a key for that, or once an info tells of it."""

    def __init__(self, spec: GymSpec, size: int) -> None:
        self.spec = spec
        with ExitStack() as opened:
            self.copies = [opened.enter_context(closing(open_copy(spec))) for _ in range(size)]
            self._opened = opened.pop_all()
        self._states: list[State] = []

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        if self.spec.ignores_seed and not self._states:
            self._skip_episodes(rng)
        self._states = [copy.reset(int(rng.integers(2**32))) for copy in self.copies]
        self._success = np.zeros(len(self.copies), bool)
        self._reports_success = self.spec.success is not None
        return self._state()

    def step(self, action: Array, playing: Array) -> Step:
        reward = np.zeros(len(self.copies))
        terminated, truncated, diverged = np.zeros((3, len(self.copies)), bool)
        for env in np.flatnonzero(playing):
            outcome = self.copies[env].step(action[env])
            self._states[env], reward[env], terminated[env], truncated[env], diverged[env], success, fault = outcome
            if fault and not self.spec.accepts_odd_success:
                raise InputError(f"{fault}. (To count it as no success, set task.accept_faults=true)")
            self._reports_success |= success is not None
            succeeded_before = self.spec.success_at_any_step and self._success[env]
            self._success[env] = succeeded_before or bool(success)
        measures = {"success": self._success.copy()} if self._reports_success else {}
        return Step(self._state(), reward, terminated, truncated, diverged, measures)

    def close(self) -> None:
        self._opened.close()

    def _skip_episodes(self, rng: np.random.Generator) -> None:
        """Starts each copy at another place in the one sequence of episodes that all of them have."""
        for copy in self.copies:
            for _ in range(rng.integers(_MOST_SKIPPED)):
                copy.reset(0)

    def _state(self) -> State:
        return State(*map(np.concatenate, zip(*self._states, strict=True)))
