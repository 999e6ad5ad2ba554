"""The maze tasks as data: a text map, a robot and goals. A new maze goes into `MAZES`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.mazes.robots import Ant, Point, Robot
from echelon.envs.task import Goals, minus_distance

EPISODE_STEPS = 500
SMALL_BLOCK = (2.0, 0.0, 0.2)  # its centre at the start
XY = tuple[float, float]


@dataclass(frozen=True)
class Maze:
    """A maze, the robot in it, and its goals.

    `layout` has # for a wall, . for an open cell, S for the start at (0, 0) and B for a block that fills its cell
    and can be pushed. Up is +y.
    """

    summary: str  # for `echelon list`
    layout: str
    goal_low: XY  # training goals are uniform between these two corners
    goal_high: XY
    evaluation_goal: XY
    robot: Robot = field(default_factory=Ant)
    cell: float = 8  # the side of one
    small_block: bool = False  # the goal is for a small, observed block, and not for the robot

    @property
    def success_distance(self) -> float:
        """An episode is a success if it ends nearer than this to its goal. The paper has 5, with cells of 8."""
        return self.cell * 5 / 8

    @property
    def reach(self) -> float:
        """The largest subgoal, on each axis. The paper has 10, with cells of 8."""
        return self.cell * 10 / 8

    @property
    def observation_size(self) -> int:
        """The robot's positions and velocities, 0.001 × the step, and the small block's x, y, z."""
        block_entries = 3 if self.small_block else 0
        return self.robot.positions + self.robot.velocities + 1 + block_entries

    @property
    def goals(self) -> Goals:
        x_entry = self.observation_size - 3 if self.small_block else 0
        return Goals((x_entry, x_entry + 1), minus_distance, (self.goal_low, self.goal_high))

    def cells(self, marks: str) -> set[tuple[int, int]]:
        """Returns the (x, y) of every cell that bears one of the marks, counted in cells from the start."""
        rows = self.layout.split()[::-1]
        start_y = next(y for y, row in enumerate(rows) if "S" in row)
        start_x = rows[start_y].index("S")
        cells: set[tuple[int, int]] = set()
        for y, row in enumerate(rows, -start_y):
            cells.update((x, y) for x, mark in enumerate(row, -start_x) if mark in marks)
        return cells

    def walls(self) -> Iterator[tuple[Array, Array]]:
        """Yields the centres and half sizes of rectangles that cover the walls: few, as each costs collision time."""
        uncovered = self.cells("#")
        for x, y in sorted(uncovered, key=lambda cell: cell[::-1]):  # row by row
            if (x, y) not in uncovered:
                continue
            width = height = 1
            while (x + width, y) in uncovered:
                width += 1
            while all((x + i, y + height) in uncovered for i in range(width)):
                height += 1
            uncovered -= {(x + i, y + j) for i in range(width) for j in range(height)}
            size = np.array([width, height])
            yield self.cell * ((x, y) + (size - 1) / 2), self.cell * size / 2


_U = """
    #####
    #...#
    ###.#
    #S..#
    #####
"""
_PUSH = """
    #####
    ##.##
    #.B.#
    #.S##
    #####
"""
_ROOM = """
    #####
    #...#
    #...#
    #S..#
    #####
"""
_NARROW_U = """
    ####
    #..#
    ##.#
    #S.#
    ####
"""

MAZES = {
    "AntMaze": Maze(
        summary="An ant walks round a U-shaped corridor.",
        layout=_U,
        goal_low=(-4, -4),
        goal_high=(20, 20),
        evaluation_goal=(0, 16),
    ),
    "AntPush": Maze(
        summary="An ant pushes a large block aside to reach its goal.",
        layout=_PUSH,
        goal_low=(-16, -4),
        goal_high=(16, 20),
        evaluation_goal=(0, 19),
    ),
    "AntBlock": Maze(
        summary="An ant pushes a small block across a room.",
        layout=_ROOM,
        goal_low=(-4, -4),
        goal_high=(20, 20),
        evaluation_goal=(16, 16),
        small_block=True,
    ),
    "AntBlockMaze": Maze(
        summary="An ant pushes a small block round a U-shaped corridor.",
        layout=_NARROW_U,
        goal_low=(-4, -4),
        goal_high=(12, 20),
        evaluation_goal=(0, 16),
        small_block=True,
    ),
    "PointMaze": Maze(
        summary="AntMaze at half size with a point robot, for quick trials.",
        layout=_U,
        goal_low=(-2, -2),
        goal_high=(10, 10),
        evaluation_goal=(0, 8),
        robot=Point(),
        cell=4,
    ),
}
