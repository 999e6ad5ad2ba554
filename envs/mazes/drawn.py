"""Mazes that users draw."""

import math
from dataclasses import replace
from itertools import chain, islice, product

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError, several
from echelon.envs.mazes.maze import OPEN, SMALL_BLOCK, Maze
from echelon.envs.mazes.settings import MazeSettings

_MARKS = "#" + OPEN
MOST_WALLS = 10_000  # rectangles, in a map without blocks
MOST_BLOCKS = 200
MOST_THIN_WALLS = 100
MOST_CELLS = 10**6
_ROBOT_PARTS = 13  # the ant's
_START_RADIUS = 0.15  # an episode starts within this distance of the origin
_START_CLEARANCE = 1.0  # along x and y, which a robot fits in
_SMALL_BLOCK_CLEARANCE = 0.4
_NEIGHBOURS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def custom_maze(maze: Maze, settings: MazeSettings) -> Maze:
    """Returns the maze with what the settings change. Training goals cover a new map's open cells."""
    if settings.layout is not None:
        maze = _with_layout(maze, settings.layout)
    if settings.thin_walls is not None:
        maze = replace(maze, thin_walls=settings.thin_walls)
    if settings.evaluation_goal:
        maze = replace(maze, evaluation_goals=(settings.evaluation_goal,))
    maze = replace(
        maze, reward=settings.reward or maze.reward, episode_steps=settings.episode_steps or maze.episode_steps
    )
    _check_start(maze)
    _check_evaluation_goals(maze)
    return maze


def _with_layout(maze: Maze, layout: str) -> Maze:
    maze = replace(maze, layout=_checked(layout), thin_walls=(), blocks_on_rails=False)
    if maze.platform_height and (maze.small_block or not maze.robot.can_fall):
        raise InputError("task.layout has a chasm (~), which needs an ant and no small block; draw it on AntFall")
    centres = maze.cell * np.array(list(maze.cells(OPEN)), float)
    low = centres.min(axis=0) - maze.cell / 2
    high = centres.max(axis=0) + maze.cell / 2
    goals = tuple((x * maze.cell, y * maze.cell) for x, y in sorted(maze.cells("G")))
    return replace(maze, goal_low=tuple(low), goal_high=tuple(high), evaluation_goals=goals)


def _check_start(maze: Maze) -> None:
    clear = [((0.0, 0.0), _START_CLEARANCE)]
    if maze.small_block:
        clear.append((SMALL_BLOCK[:2], _SMALL_BLOCK_CLEARANCE))
    for wall in maze.thin_walls:
        for place, clearance in clear:
            if np.abs(np.clip(place, wall[:2], wall[2:]) - place).max() < clearance:
                raise InputError(
                    f"task.thin_walls: {list(wall)} must stay {clearance:g} away from the start at {place}"
                )


def _check_evaluation_goals(maze: Maze) -> None:
    if not maze.evaluation_goals:
        raise InputError("task.layout needs at least one G for an evaluation goal, and has none")
    start = SMALL_BLOCK[:2] if maze.small_block else (0, 0)  # of whatever has to reach the goal
    lows, highs = _reachable(maze)
    for goal in maze.evaluation_goals:
        if math.dist(goal, start) < maze.success_distance + _START_RADIUS:
            raise InputError(f"the evaluation goal {goal} is so near the start that it is a free success")
        nearest = np.clip(goal, lows, highs)  # [rectangles, 2]
        if np.linalg.norm(nearest - goal, axis=1).min() >= maze.success_distance:
            raise InputError(f"the evaluation goal {goal} cannot be reached from the start")


def check_cost(maze: Maze, settings: MazeSettings) -> None:
    """Raises `InputError` for a map that is too slow to simulate.

    A step tests each moving part against each wall, and solves for all blocks at once. Open cells cost nothing.
    """
    if len(settings.thin_walls or ()) > MOST_THIN_WALLS:
        raise InputError(
            f"task.thin_walls is past the limit of {MOST_THIN_WALLS} walls; draw the others in task.layout"
        )
    if settings.layout is None:
        return
    cells = sum(len(row) for row in settings.layout.split())
    if cells > MOST_CELLS:
        raise InputError(f"task.layout has {cells:,} cells, past the limit of {MOST_CELLS:,}")
    maze = replace(maze, layout=_checked(settings.layout), thin_walls=settings.thin_walls or ())
    blocks = maze.layout.count("B")
    if blocks > MOST_BLOCKS:
        raise InputError(f"task.layout has {blocks:,} blocks, past the limit of {MOST_BLOCKS}; draw fewer")
    most = MOST_WALLS * _ROBOT_PARTS // (_ROBOT_PARTS + blocks)
    if len(list(islice(chain(maze.walls(), maze.platforms()), most + 1))) > most:
        raise InputError(
            f"the walls of task.layout make more than {most:,} rectangles, which with {several(blocks, 'block')} is "
            "too slow to simulate; draw fewer pillars, corners or blocks"
        )


def _reachable(maze: Maze) -> tuple[Array, Array]:
    """Returns the lowest and the highest corners [n, 2] of rectangles that no wall parts from the start.

    The borders of the cells and of the thin walls cut the maze into those. A chasm parts too, unless there is a block.
    """
    passable = OPEN if "B" in maze.layout else ".SG"
    cells = np.array(list(maze.cells(passable)))
    thin_walls = np.reshape(maze.thin_walls, (-1, 2, 2))  # [walls, corners, axes]
    cuts = [np.union1d(maze.cell * (cells[:, axis, None] + (-0.5, 0.5)), thin_walls[..., axis]) for axis in range(2)]

    def covered(low: Array, high: Array) -> set[tuple[int, ...]]:
        return set(product(*(range(*cuts[axis].searchsorted([low[axis], high[axis]])) for axis in range(2))))

    unvisited: set[tuple[int, ...]] = set()
    for centre, half_size in maze.rectangles(passable):
        unvisited |= covered(centre - half_size, centre + half_size)
    for low, high in thin_walls:
        unvisited -= covered(low, high)
    reached: set[tuple[int, ...]] = set()
    frontier: set[tuple[int, ...]] = {tuple(int(each.searchsorted(0)) - 1 for each in cuts)}
    while frontier:
        reached |= frontier
        unvisited -= frontier
        frontier = unvisited & {(x + dx, y + dy) for x, y in frontier for dx, dy in _NEIGHBOURS}
    x, y = np.array(list(reached)).T
    return np.column_stack([cuts[0][x], cuts[1][y]]), np.column_stack([cuts[0][x + 1], cuts[1][y + 1]])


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
