"""A maze on MuJoCo, many copies at a time."""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property

import mujoco
import numpy as np
from mujoco.batch import Batch

from .maze_model import PHYSICS_STEPS, SMALL_BLOCK, build_model
from .mazes import EPISODE_STEPS, Maze, minus_distance
from .task import Array, Envs, State, Step

# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
_DIVERGENCE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


@cache
def _stop_profiling() -> None:
    """MuJoCo's Python bindings time every stage of a step, which costs a tenth of the ant's physics.

    Only the C API can turn that off. It holds for the whole process, and changes nothing but `MjData.timer`.
    """
    bindings = ctypes.CDLL(sys.modules[mujoco.mj_step.__module__].__file__)
    ctypes.c_void_p.in_dll(bindings, "mjcb_time").value = None


class MazeBatch(Envs):
    """`size` copies of a maze that start their episodes together."""

    def __init__(self, maze: Maze, size: int) -> None:
        _stop_profiling()
        self.maze = maze
        self.physics = Batch(build_model(maze), size, nthread=1)
        self._qpos = self.physics.qpos[:, : maze.robot.positions]
        self._qvel = self.physics.qvel[:, : maze.robot.velocities]
        self._ctrl = self.physics.ctrl
        self._achieved, self._clock = np.array(maze.goals.achieved), np.zeros((size, 1))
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
        self._path, self._travelled = [self._observe(0)], [np.zeros(len(self._qpos))]
        return State(self._path[0].copy(), self._goal.copy())

    def step(self, action: Array, playing: Array) -> Step:
        self._ctrl[:] = action
        self.physics.step(None if np.count_nonzero(playing) == len(playing) else np.flatnonzero(playing), PHYSICS_STEPS)
        steps, diverged = len(self._path), self._never
        observation = self._observe(steps)
        if np.count_nonzero(self._warnings):
            diverged = self._warnings.any(axis=1)
            observation[diverged] = self._path[-1][diverged]
        self._path.append(observation)
        reward = minus_distance(observation.take(self._achieved, axis=1), self._goal)
        measures = _Measures(self.maze, self._path, self._travelled, steps, reward)
        truncated = ~self._never if steps >= EPISODE_STEPS else self._never
        return Step(State(observation.copy(), self._goal.copy()), reward, self._never, truncated, diverged, measures)

    def _observe(self, steps: int) -> Array:
        self._clock.fill(0.001 * steps)
        parts = [self._qpos, self._qvel, self._clock]
        if self.maze.small_block:
            slides = self.physics.qpos[:, self.maze.robot.positions :][:, :2]
            parts.append(SMALL_BLOCK + slides @ np.eye(2, 3))
        return np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(eq=False)
class _Measures(Mapping[str, Array]):
    """Worked out when they are asked for, which a lane does only at an episode's last step."""

    maze: Maze
    path: list[Array]  # the observations
    travelled: list[Array]  # the distance up to each of them, as far as it has been asked for
    steps: int
    reward: Array

    @cached_property
    def _values(self) -> dict[str, Array]:
        if len(self.travelled) <= self.steps:
            places = np.array(self.path[len(self.travelled) - 1 : self.steps + 1])[..., :2]
            moves = minus_distance(places[:-1], places[1:])
            self.travelled.extend(self.travelled[-1] - moves.cumsum(axis=0, dtype=np.float64))
        return {
            "success": -self.reward < self.maze.success_distance,
            "speed": self.travelled[self.steps] / self.steps,
            **self.maze.robot.measures(self.path[self.steps]),
        }

    def __getitem__(self, name: str) -> Array:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
