"""A maze from above, drawn from MuJoCo's kinematics. It needs no OpenGL."""

from __future__ import annotations

import math

import mujoco
import numpy as np
from PIL import Image, ImageDraw

from echelon.core.arrays import Array
from echelon.envs.footage import GOAL, MOST_FRAMES, SUBGOAL, Footage, Play, Shot, Watched, chosen, last_step
from echelon.envs.mazes.batch import MazeBatch
from echelon.envs.mazes.maze import Maze
from echelon.envs.mazes.model import build_model
from echelon.envs.task import Task

_SIDE = 480  # pixels
_FINER = 2  # Pillow does not smooth edges, so pictures are drawn larger and reduced
_FLOOR, _WALL, _NEAR_GOAL, _TRAIL = "#f6f4ee", "#c3c8cf", "#cfe9d8", "#c9a27a"
_BLOCK, _BLOCK_EDGE, _LIMB, _TORSO = "#e8917f", "#b5452f", "#7a4a1e", "#42260c"
_SHAPES = mujoco.mjtGeom


def film(task: Task, play: Play) -> Footage:
    batch = task.make(1)
    assert isinstance(batch, MazeBatch)
    poses: list[Array] = []  # observations lack the large blocks
    columns = play(Watched(batch, lambda: poses.append(batch.physics.qpos[0].copy())))
    view = MazeView(batch.maze, columns["goal"][0])
    distances = np.linalg.norm(columns["observation"][:, batch.maze.goals.achieved] - columns["goal"], axis=1)
    last = last_step(columns)
    shots = []
    for step in [*range(0, last, math.ceil(last / MOST_FRAMES)), last]:
        subgoal = chosen(columns, "subgoal", step)
        aims = [("goal of the block" if batch.maze.small_block else "goal", GOAL)]
        if subgoal is not None:
            aims.append(("subgoal", SUBGOAL))
        aims.append((f"distance {distances[step]:.1f}", GOAL))
        trail = columns["observation"][: step + 1, :2]
        shots.append(Shot(step, view.picture(poses[step], trail, subgoal), aims))
    return Footage(shots)


class MazeView:
    def __init__(self, maze: Maze, goal: Array) -> None:
        self._maze, self._goal, self._model = maze, goal, build_model(maze)
        self._data = mujoco.MjData(self._model)
        centres = maze.cell * np.array(list(maze.cells(".SGB")))
        self._low, self._high = centres.min(axis=0) - maze.cell, centres.max(axis=0) + maze.cell
        self._scale = _FINER * _SIDE / (self._high - self._low).max()
        width, height = np.rint(self._scale * (self._high - self._low)).astype(int).tolist()
        self._ground = Image.new("RGB", (width, height), _FLOOR)
        pen = ImageDraw.Draw(self._ground)
        pen.circle(self._pixels(goal), self._scale * maze.success_distance, _NEAR_GOAL)
        for centre, half in maze.walls():
            pen.rectangle([self._pixels(centre + half * (-1, 1)), self._pixels(centre + half * (1, -1))], _WALL)

    def picture(self, qpos: Array, trail: Array, subgoal: Array | None) -> Image.Image:
        """`qpos` is the simulator's, `trail` [t, 2] the robot's way so far, and `subgoal` an offset from the robot."""
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self._model, self._data)
        picture = self._ground.copy()
        pen = ImageDraw.Draw(picture)
        pen.line([self._pixels(point) for point in trail], _TRAIL, 2 * _FINER)
        moving = np.flatnonzero(self._model.geom_bodyid)
        for block in moving[self._model.geom_type[moving] == _SHAPES.mjGEOM_BOX.value]:
            self._block(pen, block)
        pen.circle(self._pixels(self._goal), self._scale * self._maze.success_distance, None, GOAL, _FINER)
        pen.circle(self._pixels(self._goal), 6 * _FINER, GOAL)
        if subgoal is not None:
            self._subgoal(pen, qpos[:2], subgoal)
        for shape in (_SHAPES.mjGEOM_CAPSULE, _SHAPES.mjGEOM_SPHERE):
            for part in moving[self._model.geom_type[moving] == shape.value]:
                self._rounded(pen, part, _LIMB if shape == _SHAPES.mjGEOM_CAPSULE else _TORSO)
        return picture.reduce(_FINER)

    def _block(self, pen: ImageDraw.ImageDraw, geom: int) -> None:
        axes = self._data.geom_xmat[geom].reshape(3, 3) * self._model.geom_size[geom]
        flattest = axes[:2, np.argsort(np.linalg.norm(axes[:2], axis=0))[1:]]  # the small block can tip over
        corners = self._data.geom_xpos[geom, :2] + np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)]) @ flattest.T
        points = [self._pixels(corner) for corner in corners]
        pen.polygon(points, _BLOCK)
        pen.line([*points, points[0]], _BLOCK_EDGE, _FINER)

    def _rounded(self, pen: ImageDraw.ImageDraw, geom: int, colour: str) -> None:
        """A capsule, or a sphere as one of no length."""
        radius, half_length, _ = self._model.geom_size[geom]
        centre, along = self._data.geom_xpos[geom, :2], half_length * self._data.geom_xmat[geom, [2, 5]]
        ends, radius = [self._pixels(centre - along), self._pixels(centre + along)], max(self._scale * radius, _FINER)
        pen.line(ends, colour, round(2 * radius))
        for end in ends:
            pen.circle(end, radius, colour)

    def _subgoal(self, pen: ImageDraw.ImageDraw, robot: Array, offset: Array) -> None:
        """One beyond the picture is drawn hollow, where the line to it leaves."""
        radius = 6 * _FINER
        room = np.where(offset > 0, self._high - robot, robot - self._low) - radius / self._scale
        share = min(1, (room / np.abs(offset).clip(1e-9)).min())
        end = self._pixels(robot + share * offset)
        pen.line([self._pixels(robot), end], SUBGOAL, _FINER)
        pen.circle(end, radius, SUBGOAL if share == 1 else _FLOOR, SUBGOAL, 2 * _FINER)

    def _pixels(self, point: Array) -> tuple[float, float]:
        return self._scale * (point[0] - self._low[0]), self._scale * (self._high[1] - point[1])
