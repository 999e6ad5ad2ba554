"""A maze on MuJoCo, many copies at a time."""

from __future__ import annotations

import mujoco
import numpy as np
from mujoco.batch import Batch

from .maze_model import PHYSICS_STEPS, SMALL_BLOCK, build_model
from .mazes import EPISODE_STEPS, Maze, minus_distance
from .task import Array, State, Step

# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
_DIVERGENCE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


class MazeBatch:
    """`size` copies of a maze that start their episodes together."""

    def __init__(self, maze: Maze, size: int) -> None:
        self.maze = maze
        self.physics = Batch(build_model(maze), size, nthread=1)
        self._qpos = self.physics.qpos[:, : maze.robot.positions]
        self._qvel = self.physics.qvel[:, : maze.robot.velocities]
        self._ctrl = self.physics.ctrl
        self._achieved = maze.goals.achieved
        self._warnings = self.physics.warning[:, _DIVERGENCE, 1]
        self._never = np.zeros(size, bool)

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        self.physics.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._qpos += rng.uniform(-0.1, 0.1, self._qpos.shape)
        self._qvel += rng.normal(0, 0.1, self._qvel.shape)
        self.physics.forward()
        self._goal = self.maze.goals.draw(rng, len(self._qpos))
        if evaluation:
            self._goal[:] = self.maze.evaluation_goal
        self._steps = 0
        self._travelled = np.zeros(len(self._qpos))
        self._observation = self._observe()
        return State(self._observation.copy(), self._goal.copy())

    def step(self, action: Array, playing: Array) -> Step:
        self._ctrl[:] = action
        self.physics.step(None if playing.all() else np.flatnonzero(playing), PHYSICS_STEPS)
        self._steps += 1
        observation = self._observe()
        diverged = self._warnings.any(axis=1)
        if diverged.any():
            observation[diverged] = self._observation[diverged]
        self._travelled -= minus_distance(self._observation[:, :2], observation[:, :2])
        self._observation = observation
        reward = minus_distance(observation[:, self._achieved], self._goal)
        measures = {
            "success": -reward < self.maze.success_distance,
            "speed": self._travelled / self._steps,
            **self.maze.robot.measures(observation),
        }
        truncated = self._never | (self._steps >= EPISODE_STEPS)
        return Step(State(observation.copy(), self._goal.copy()), reward, self._never, truncated, diverged, measures)

    def _observe(self) -> Array:
        parts = [self._qpos, self._qvel, np.full((len(self._qpos), 1), 0.001 * self._steps)]
        if self.maze.small_block:
            slides = self.physics.qpos[:, self.maze.robot.positions :][:, :2]
            parts.append(SMALL_BLOCK + slides @ np.eye(2, 3))
        return np.concatenate(parts, axis=1, dtype=np.float32)
