"""Where an agent has been, on a grid. Visits are rows of a cell's x and y and the steps in it, sorted by cell."""

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Task
from echelon.replay.episodes import Episodes

NO_VISITS = np.zeros((0, 3), np.int64)
_CELLS_PER_REACH = 10


def cell_size(reach: float) -> float:
    """Returns the side of a cell of the grid, which covers the first two entries of the position."""
    return reach / _CELLS_PER_REACH


def visits(task: Task, episodes: Episodes) -> Array:
    """Counts the episodes' steps in each cell. A task without a position has no visits."""
    if not task.subgoals:
        return NO_VISITS
    positions = episodes.columns["observation"][:, task.subgoals.position[:2]]
    positions = positions[episodes.starts(decisions=False)]
    rows = np.tile([0, 0, 1], (len(positions), 1))  # y stays 0 if the position has only one entry
    rows[:, : positions.shape[1]] = np.floor(positions / cell_size(task.subgoals.reach))
    return merge_visits(rows)


def merge_visits(rows: Array) -> Array:
    """Adds up the rows of each cell, and sorts them."""
    if not len(rows):
        return rows
    rows = rows[np.lexsort((rows[:, 1], rows[:, 0]))]
    cell_changes = np.diff(rows[:, :2], axis=0).any(axis=1)
    first_rows = np.flatnonzero(np.append(True, cell_changes))
    steps = np.add.reduceat(rows[:, 2], first_rows)
    return np.column_stack([rows[first_rows, :2], steps])
