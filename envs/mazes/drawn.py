"""Mazes that users draw."""

from dataclasses import replace
from itertools import islice

import numpy as np

from echelon.core.errors import InputError, several
from echelon.envs.mazes.maze import SMALL_BLOCK, Maze
from echelon.envs.mazes.settings import MazeSettings

_MARKS = "#.SGB"
MOST_WALLS = 10_000  # rectangles, in a map without blocks
MOST_BLOCKS = 200
MOST_CELLS = 10**6
_ROBOT_PARTS = 13  # the ant's
_START_RADIUS = 0.15  # an episode starts within this distance of the origin
_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def custom_maze(maze: Maze, settings: MazeSettings) -> Maze:
    """Returns the maze with the settings' map or evaluation goal. Training goals cover a new map's open cells."""
    if settings.layout is not None:
        maze = _with_layout(maze, settings.layout, needs_goal=not settings.evaluation_goal)
    if settings.evaluation_goal:
        maze = replace(maze, evaluation_goal=settings.evaluation_goal)
    _check_evaluation_goal(maze)
    return maze


def _with_layout(maze: Maze, layout: str, needs_goal: bool) -> Maze:
    maze = replace(maze, layout=_checked(layout))
    goals = maze.cells("G")
    if len(goals) > 1 or (needs_goal and not goals):
        raise InputError(f"task.layout needs one G for the evaluation goal, and has {len(goals)}")
    centres = maze.cell * np.array(list(maze.cells(".SGB")), float)
    low = centres.min(axis=0) - maze.cell / 2
    high = centres.max(axis=0) + maze.cell / 2
    maze = replace(maze, goal_low=tuple(low), goal_high=tuple(high))
    if goals:
        x, y = goals.pop()
        maze = replace(maze, evaluation_goal=(x * maze.cell, y * maze.cell))
    return maze


def _check_evaluation_goal(maze: Maze) -> None:
    goal_x, goal_y = maze.evaluation_goal
    start_x = SMALL_BLOCK[0] if maze.small_block else 0  # of whatever has to reach the goal
    if np.hypot(goal_x - start_x, goal_y) < maze.success_distance + _START_RADIUS:
        raise InputError(f"the evaluation goal {maze.evaluation_goal} is so near the start that it is a free success")
    centres = maze.cell * np.array(list(_reachable(maze)))
    gaps = (np.abs(centres - maze.evaluation_goal) - maze.cell / 2).clip(0)  # [cells, 2], from each cell to the goal
    if np.linalg.norm(gaps, axis=1).min() >= maze.success_distance:
        raise InputError(f"the evaluation goal {maze.evaluation_goal} cannot be reached from the start")


def check_cost(maze: Maze, settings: MazeSettings) -> None:
    """Raises `InputError` for a map that is too slow to simulate.

    A step tests each moving part against each wall, and solves for all blocks at once. Open cells cost nothing.
    """
    if settings.layout is None:
        return
    cells = sum(len(row) for row in settings.layout.split())
    if cells > MOST_CELLS:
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
    """Returns the cells that no wall parts from the start."""
    reached = set()
    frontier = {(0, 0)}
    unvisited = maze.cells(".GB")
    while frontier:
        reached |= frontier
        frontier = {(x + dx, y + dy) for x, y in frontier for dx, dy in _NEIGHBOURS} & unvisited
        unvisited -= frontier
    return reached


def _checked(layout: str) -> str:
    grid = layout.split()
    for number, row in enumerate(grid, 1):
        if wrong := set(row) - set(_MARKS):
            raise InputError(f'task.layout, row {number}: "{min(wrong)}" is not one of {" ".join(_MARKS)}')
        if len(row) != len(grid[0]):
            raise InputError(f"task.layout, row {number}: {len(row)} cells, but row 1 has {len(grid[0])}")
        border = row if number in (1, len(grid)) else row[0] + row[-1]
        if set(border) != {"#"}:
            raise InputError(f"task.layout, row {number}: the map needs a wall (#) all round")
    starts = layout.count("S")
    if starts != 1:
        raise InputError(f"task.layout needs one S for the start, and has {starts}")
    return layout
