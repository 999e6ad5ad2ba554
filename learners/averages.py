"""Running averages of published weights, which act more steadily than the newest ones."""

import numpy as np

from echelon.policies.mlp import Arrays
from echelon.policies.model import BUFFER_PREFIX

_PREFIX = "echelon.average."  # of an average's arrays, in the state of its network


def moved_average(average: Arrays, newest: Arrays, updates: range, horizon: float) -> Arrays:
    """Returns the average after a burst of `updates`, which led to the `newest` arrays.

    It is the plain mean over the first `horizon` updates, and from then on an exponential one over about as many.
    What is not a weight, such as a flag or a module's buffer, has its newest value.
    """
    rate = min(1, len(updates) / min(updates.stop, horizon))
    moved = dict(newest)
    for key, old in average.items():
        is_weight = np.issubdtype(old.dtype, np.floating) and not key.startswith(BUFFER_PREFIX)
        if is_weight and key in newest and newest[key].shape == old.shape:
            moved[key] = old + rate * (newest[key] - old)
    return moved


def as_state(average: Arrays) -> Arrays:
    """Returns an average under the keys that it has in its network's state."""
    return {_PREFIX + key: array for key, array in average.items()}


def without_average(state: Arrays) -> Arrays:
    """Returns the rest of a network's state."""
    return {key: array for key, array in state.items() if not key.startswith(_PREFIX)}


def average_in(state: Arrays) -> Arrays:
    """Returns the average that a network's state holds, which is empty if it has none."""
    return {key.removeprefix(_PREFIX): array for key, array in state.items() if key.startswith(_PREFIX)}
