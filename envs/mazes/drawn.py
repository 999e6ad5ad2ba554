"""Mazes that users draw."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice

import numpy as np

from echelon.core.errors import InputError, several
from echelon.envs.mazes.maze import Maze
from echelon.envs.mazes.settings import MazeSettings

_MARKS = "#.SGB"
MOST_WALLS = 10_000  # rectangles, in a map without blocks
MOST_BLOCKS = 200
MOST_CELLS = 10**6
_ROBOT_PARTS = 13  # the ant's


def customised(maze: Maze, settings: MazeSettings) -> Maze:
    """The maze with another map or evaluation goal. Training goals cover a new map's open cells."""
    if settings.layout is not None:
        maze = replace(maze, layout=_checked(settings.layout))
        goals = maze.cells("G")
        if len(goals) > 1 or not (goals or settings.evaluation_goal):
            raise InputError(f"task.layout needs one G for the evaluation goal, and has {len(goals)}")
        centres = maze.cell * np.array(list(maze.cells(".SGB")), float)
        low, high = centres.min(axis=0) - maze.cell / 2, centres.max(axis=0) + maze.cell / 2
        maze = replace(maze, goal_low=tuple(low), goal_high=tuple(high))
        for x, y in goals:
            maze = replace(maze, evaluation_goal=(x * maze.cell, y * maze.cell))
    if settings.evaluation_goal:
        maze = replace(maze, evaluation_goal=settings.evaluation_goal)
    # An episode starts within 0.15 of the origin, and the small block 2 to its right.
    if np.hypot(maze.evaluation_goal[0] - 2 * maze.small_block, maze.evaluation_goal[1]) < maze.success_distance + 0.15:
        raise InputError(f"the evaluation goal {maze.evaluation_goal} is so near the start that it is a free success")
    outside = np.abs(maze.cell * np.array(list(_reachable(maze))) - maze.evaluation_goal) - maze.cell / 2
    if np.linalg.norm(outside.clip(0), axis=1).min() >= maze.success_distance:
        raise InputError(f"the evaluation goal {maze.evaluation_goal} cannot be reached from the start")
    return maze


def check_cost(maze: Maze, settings: MazeSettings) -> None:
    """A step tests each moving part against each wall, and solves for all blocks at once. Open cells cost nothing."""
    if settings.layout is None:
        return
    if (cells := sum(map(len, settings.layout.split()))) > MOST_CELLS:
        raise InputError(f"task.layout has {cells:,} cells, past the limit of {MOST_CELLS:,}")
    maze = replace(maze, layout=_checked(settings.layout))
    blocks = maze.layout.count("B")
    if blocks > MOST_BLOCKS:
        raise InputError(f"task.layout has {blocks:,} blocks, past the limit of {MOST_BLOCKS}; draw fewer")
    most = MOST_WALLS * _ROBOT_PARTS // (_ROBOT_PARTS + blocks)
    if len(list(islice(maze.walls(), most + 1))) > most:
        raise InputError(
            f"the walls of task.layout make more than {most:,} rectangles, which with {several(blocks, 'block')} is "
            "too slow to simulate; draw fewer pillars, corners or blocks"
        )


def _reachable(maze: Maze) -> set[tuple[int, int]]:
    reached, newest, free = set(), {(0, 0)}, maze.cells(".GB")
    while newest:
        reached |= newest
        newest = {(x + i, y + j) for x, y in newest for i, j in ((0, 1), (1, 0), (0, -1), (-1, 0))} & free
        free -= newest
    return reached


def _checked(layout: str) -> str:
    grid = layout.split()
    for number, row in enumerate(grid, 1):
        if wrong := set(row) - set(_MARKS):
            raise InputError(f'task.layout, row {number}: "{min(wrong)}" is not one of {" ".join(_MARKS)}')
        if len(row) != len(grid[0]):
            raise InputError(f"task.layout, row {number}: {len(row)} cells, but row 1 has {len(grid[0])}")
        if set(row if number in (1, len(grid)) else row[0] + row[-1]) != {"#"}:
            raise InputError(f"task.layout, row {number}: the map needs a wall (#) all round")
    if (starts := "".join(grid).count("S")) != 1:
        raise InputError(f"task.layout needs one S for the start, and has {starts}")
    return layout
