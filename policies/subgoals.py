"""Subgoal arithmetic. A subgoal is an offset from the robot's position."""

from __future__ import annotations

import numpy as np

from ..envs.mazes import minus_distance
from ..envs.task import Array


def carry(subgoal: Array, before: Array, after: Array) -> Array:
    """g′ = s + g − s′: the offset from `after` to the place that `subgoal` pointed at from `before`."""
    return subgoal + (before - after)


def progress(positions: Array, goal: Array) -> Array:
    """Each step's ‖goal − before‖ − ‖goal − after‖ [n, c], for positions [n, c + 1, d] and goals [n, d]."""
    return np.diff(minus_distance(positions, goal[:, None]), axis=1)
