"""A maze on MuJoCo, many copies at a time."""

from __future__ import annotations

from functools import cache

import mujoco
import numpy as np
from mujoco.batch import Batch

from .mazes import EPISODE_STEPS, Maze, minus_distance
from .task import Array, State, Step

TIMESTEP = 0.02
PHYSICS_STEPS = 5  # per action
# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
_DIVERGENCE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


@cache
def build_model(maze: Maze) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_string(maze.robot.xml())
    spec.option.timestep = TIMESTEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_RK4
    for motor in spec.actuators:
        motor.gear[0] = maze.robot.gear
    half_height = maze.cell / 4
    for centre, half_size in maze.walls():
        spec.worldbody.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=[*centre, half_height],
            size=[*half_size, half_height],
            conaffinity=1,
            rgba=[0.4, 0.4, 0.4, 1],
        )
    for geom in spec.geoms:
        geom.solimp[:3] = [0.8, 0.8, 0.01]
    # These skip bookkeeping that one small robot does not need. The equations of motion stay the same.
    spec.compiler.fusestatic = True
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND | mujoco.mjtDisableBit.mjDSBL_MIDPHASE
    return spec.compile()


class MazeBatch:
    """`size` copies of a maze that start their episodes together."""

    def __init__(self, maze: Maze, size: int) -> None:
        self.maze = maze
        self.physics = Batch(build_model(maze), size, nthread=1)
        self._qpos, self._qvel, self._ctrl = (self.physics.bind(name) for name in ("qpos", "qvel", "ctrl"))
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
        reward = minus_distance(observation[:, :2], self._goal)
        measures = {
            "success": -reward < self.maze.success_distance,
            "speed": self._travelled / self._steps,
            **self.maze.robot.measures(observation),
        }
        truncated = self._never | (self._steps >= EPISODE_STEPS)
        return Step(State(observation.copy(), self._goal.copy()), reward, self._never, truncated, diverged, measures)

    def _observe(self) -> Array:
        time = np.full((len(self._qpos), 1), 0.001 * self._steps)
        return np.concatenate([self._qpos, self._qvel, time], axis=1, dtype=np.float32)
