"""Subgoal arithmetic. A subgoal is an offset from the robot's position."""

from __future__ import annotations

from echelon.core.arrays import Array


def carry(subgoal: Array, before: Array, after: Array) -> Array:
    """Returns g′ = s + g − s′: the offset from `after` to the place that `subgoal` pointed at from `before`."""
    return subgoal + (before - after)
