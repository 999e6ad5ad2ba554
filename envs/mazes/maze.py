"""The maze tasks as data: a text map, a robot and goals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.mazes.robots import Ant, Point
from echelon.envs.task import Goals, minus_distance

EPISODE_STEPS = 500
Point2 = tuple[float, float]


@dataclass(frozen=True)
class Maze:
    """`layout` has # for a wall, . for an open cell, S for the start at (0, 0) and B for a block that fills
    its cell and can be pushed. Up is +y."""

    summary: str
    layout: str
    goal_low: Point2
    goal_high: Point2
    evaluation_goal: Point2
    robot: Ant | Point = field(default_factory=Ant)
    cell: float = 8
    small_block: bool = False  # the goal is for a small, observed block, and not for the robot

    @property
    def success_distance(self) -> float:
        return self.cell * 5 / 8

    @property
    def reach(self) -> float:
        """The largest subgoal, on each axis."""
        return self.cell * 10 / 8

    @property
    def observation_size(self) -> int:
        """The robot's positions and velocities, 0.001 × the step, and the small block's x, y, z."""
        return self.robot.positions + self.robot.velocities + 1 + 3 * self.small_block

    @property
    def goals(self) -> Goals:
        x = self.observation_size - 3 if self.small_block else 0
        return Goals((x, x + 1), minus_distance, (self.goal_low, self.goal_high))

    def cells(self, marks: str) -> set[tuple[int, int]]:
        """The (x, y) of every cell that bears one of the marks, counted in cells from the start."""
        rows = self.layout.split()[::-1]
        start_y = next(y for y, row in enumerate(rows) if "S" in row)
        start_x = rows[start_y].index("S")
        return {(x, y) for y, row in enumerate(rows, -start_y) for x, mark in enumerate(row, -start_x) if mark in marks}

    def walls(self) -> Iterator[tuple[Array, Array]]:
        """The centres and half sizes of a few rectangles that cover the walls: each costs collision time."""
        left = self.cells("#")
        for x, y in sorted(left, key=lambda cell: cell[::-1]):
            if (x, y) not in left:
                continue
            width = height = 1
            while (x + width, y) in left:
                width += 1
            while all((x + i, y + height) in left for i in range(width)):
                height += 1
            left -= {(x + i, y + j) for i in range(width) for j in range(height)}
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
    "AntMaze": Maze("An ant walks round a U-shaped corridor.", _U, (-4, -4), (20, 20), (0, 16)),
    "AntPush": Maze("An ant pushes a large block aside to reach its goal.", _PUSH, (-16, -4), (16, 20), (0, 19)),
    "AntBlock": Maze(
        "An ant pushes a small block across a room.", _ROOM, (-4, -4), (20, 20), (16, 16), small_block=True
    ),
    "AntBlockMaze": Maze(
        "An ant pushes a small block round a U-shaped corridor.",
        _NARROW_U,
        (-4, -4),
        (12, 20),
        (0, 16),
        small_block=True,
    ),
    "PointMaze": Maze(
        "AntMaze at half size with a point robot, for quick trials.", _U, (-2, -2), (10, 10), (0, 8), Point(), cell=4
    ),
}
