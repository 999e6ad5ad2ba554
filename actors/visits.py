"""Where an agent has been: rows of a cell's x and y and the steps spent in it, sorted by cell."""

from __future__ import annotations

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Task
from echelon.replay.episodes import Episodes

NO_VISITS = np.zeros((0, 3), np.int64)


def cell_size(reach: float) -> float:
    """The side of a cell of the grid, which covers the first two entries of the position."""
    return reach / 10


def visits(task: Task, episodes: Episodes) -> Array:
    if not task.subgoals:
        return NO_VISITS
    positions = episodes.columns["observation"][:, task.subgoals.position[:2]][episodes.starts(decisions=False)]
    rows = np.tile([0, 0, 1], (len(positions), 1))
    rows[:, : positions.shape[1]] = np.floor(positions / cell_size(task.subgoals.reach))
    return tallied(rows)


def tallied(rows: Array) -> Array:
    """With one row for each cell."""
    if not len(rows):
        return rows
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    firsts = np.flatnonzero(np.append(True, np.diff(rows[:, :2], axis=0).any(axis=1)))
    return np.column_stack([rows[firsts, :2], np.add.reduceat(rows[:, 2], firsts)])
