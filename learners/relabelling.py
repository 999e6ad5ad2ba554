"""Returns and relabelling, as pure functions."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..envs.task import Array
from ..policies.subgoals import carry

_DRAWN_CANDIDATES = 8


def discounted_sum(rewards: Array, steps: Array, gamma: float) -> Array:
    """Σₜ γᵗ rₜ over the first `steps` [n] of rewards [n, c]."""
    t = np.arange(rewards.shape[1])
    return (rewards * (gamma**t).astype(np.float32)).sum(axis=1, where=t < steps[:, None])


def replace_some(stored: Array, drawn: Array, share: float, rng: np.random.Generator) -> Array:
    """Each row of `stored` [n, d], or with probability `share` that row of `drawn`."""
    return np.where(rng.random((len(stored), 1)) < share, drawn, stored)


def candidate_subgoals(stored: Array, moved: Array, reach: float, rng: np.random.Generator) -> Array:
    """HIRO's 10 candidates [10, n, d]: the stored subgoal, the displacement, and 8 draws around that."""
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
    """The off-policy correction: argmin over g of Σₜ ‖aₜ − low_level(sₜ, g carried to sₜ)‖².

    Candidates are [k, n, d]; observations, positions and actions are [n, c, ...], of which the first `steps`
    [n] count. `low_level` maps observations and subgoals [m, ...] to actions. Returns [n, d].
    """
    n, c = actions.shape[:2]
    errors = []
    for candidate in candidates:
        subgoals = carry(candidate[:, None], positions[:, :1], positions)
        chosen = low_level(observations.reshape(n * c, -1), subgoals.reshape(n * c, -1))
        errors.append(discounted_sum(np.square(chosen.reshape(actions.shape) - actions).sum(axis=2), steps, 1))
    return candidates[np.argmin(errors, axis=0), np.arange(n)]
