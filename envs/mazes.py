"""The maze tasks as data: a text map, a robot and goals."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, takewhile

import numpy as np

from .robots import ANT, POINT, Robot
from .task import Array, Envs, Goals, State, Task

EPISODE_STEPS = 500

U_MAZE = """
#####
#...#
###.#
#S..#
#####
"""


@dataclass(frozen=True)
class Maze:
    """`layout` has # for a wall, . for an open cell and S for the start at (0, 0). Up is +y."""

    layout: str
    robot: Robot
    cell: float
    goal_low: tuple[float, float]
    goal_high: tuple[float, float]
    evaluation_goal: tuple[float, float]

    @property
    def success_distance(self) -> float:
        return self.cell * 5 / 8

    @property
    def goals(self) -> Goals:
        return Goals((0, 1), (0, 1), self.goal_low, self.goal_high, self.cell * 10 / 8, minus_distance)

    def cells(self, marks: str) -> set[tuple[int, int]]:
        """The (x, y) of every cell that bears one of the marks, counted in cells from the start."""
        rows = self.layout.split()[::-1]
        grid = {(x, y): mark for y, row in enumerate(rows) for x, mark in enumerate(row)}
        start_x, start_y = next(cell for cell, mark in grid.items() if mark == "S")
        return {(x - start_x, y - start_y) for (x, y), mark in grid.items() if mark in marks}

    def walls(self) -> Iterator[tuple[Array, Array]]:
        """The centres and half sizes of a few rectangles that cover the walls: each costs collision time."""
        left = self.cells("#")
        while left:
            x, y = min(left, key=lambda cell: cell[::-1])
            xs = list(takewhile(lambda i, y=y: (i, y) in left, count(x)))  # type: ignore[misc]
            ys = list(takewhile(lambda j, xs=xs: all((i, j) in left for i in xs), count(y)))  # type: ignore[misc]
            left -= {(i, j) for i in xs for j in ys}
            yield self.cell * np.array([np.mean(xs), np.mean(ys)]), self.cell * np.array([len(xs), len(ys)]) / 2

    def make(self, size: int) -> Envs:
        from .maze_batch import MazeBatch  # loads MuJoCo

        return MazeBatch(self, size)

    def task(self, name: str) -> Task:
        bound = np.ones(self.robot.motors, np.float32)
        size = self.robot.positions + self.robot.velocities + 1
        return Task(name, size, -bound, bound, EPISODE_STEPS, self.make, _read, self.goals, self.robot)


def minus_distance(achieved: Array, goal: Array) -> Array:
    """−‖goal − achieved‖, for positions [..., d]."""
    offset = goal - achieved
    return -np.sqrt(np.einsum("...i,...i->...", offset, offset))


def _read(observation: dict[str, Array]) -> State:
    return State(*(np.array([observation[key]], np.float32) for key in ("observation", "desired_goal")))


MAZES = {
    "AntMaze": Maze(U_MAZE, ANT, 8.0, (-4.0, -4.0), (20.0, 20.0), (0.0, 16.0)),
    "PointMaze": Maze(U_MAZE, POINT, 4.0, (-2.0, -2.0), (10.0, 10.0), (0.0, 8.0)),
}
