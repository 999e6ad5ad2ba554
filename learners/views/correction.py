"""HIRO's off-policy correction (Nachum et al., 2018), as pure functions."""

from collections.abc import Callable

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.views.rewards import discounted_sum
from echelon.policies.subgoals import carry

_DRAWN_CANDIDATES = 8
_CHUNK = 64  # windows at a time, so that the low level's activations stay in the cache


def candidate_subgoals(stored: Array, moved: Array, reach: float, rng: np.random.Generator) -> Array:
    """Returns HIRO's 10 candidates [10, n, d]: the stored subgoal, the displacement, and 8 draws around that."""
    drawn = moved + reach / 2 * rng.standard_normal((_DRAWN_CANDIDATES, *moved.shape), np.float32)
    return np.concatenate([[stored, moved], drawn]).clip(-reach, reach)


def likeliest_subgoal(
    candidates: Array,
    low_level: Callable[[Array, Array], Array],
    observations: Array,
    positions: Array,
    actions: Array,
    steps: Array,
) -> Array:
    """Returns the candidate g [n, d] that minimises Σₜ ‖aₜ − low_level(sₜ, g carried to sₜ)‖².

    Candidates are [k, n, d]; observations, positions and actions are [n, c, ...], of which the first `steps`
    [n] count. `low_level` maps observations and subgoals [m, ...] to actions.
    """
    count, length, action_size = actions.shape
    errors = np.empty(candidates.shape[:2])
    for first in range(0, count, _CHUNK):
        rows = slice(first, first + _CHUNK)
        flat_observations = observations[rows].reshape(-1, observations.shape[2])
        for candidate, error in zip(candidates[:, rows], errors[:, rows], strict=True):
            subgoals = carry(candidate[:, None], positions[rows, :1], positions[rows])
            flat_subgoals = subgoals.reshape(len(flat_observations), -1)
            chosen = low_level(flat_observations, flat_subgoals).reshape(-1, length, action_size)
            step_errors = np.square(chosen - actions[rows]).sum(axis=2)
            error[:] = discounted_sum(step_errors, steps[rows], gamma=1)
    return candidates[errors.argmin(axis=0), np.arange(count)]
