"""A maze on MuJoCo, many copies at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mujoco
import numpy as np

from echelon.core.arrays import Array
from echelon.envs.mazes.maze import SMALL_BLOCK, Maze
from echelon.envs.mazes.model import PHYSICS_STEPS, build_model
from echelon.envs.mazes.mujoco_internals import UntimedBatch, timers_off
from echelon.envs.mujoco_warnings import DIVERGENCE_WARNINGS
from echelon.envs.task import Envs, State, Step, minus_distance

_SAFE_MAGNITUDE = 1000  # MuJoCo finds no fault with a state whose positions and velocities are all below this
_START_NOISE = 0.1  # the half-width of the noise on first positions, and the standard deviation of that on velocities
_CLOCK_TICK = 0.001  # what a step adds to the observed time


class MazeBatch(Envs):
    """`size` copies of a maze that start their episodes together. If they are `endless`, time never runs out."""

    def __init__(self, maze: Maze, size: int, endless: bool = False) -> None:
        self.maze = maze
        self._endless = endless
        self.physics = UntimedBatch(build_model(maze), size, nthread=1)
        self._motion = self.physics.qpos, self.physics.qvel  # the blocks' too
        self._qpos = self.physics.qpos[:, : maze.robot.positions]
        self._qvel = self.physics.qvel[:, : maze.robot.velocities]
        self._ctrl = self.physics.ctrl
        self._achieved = np.array(maze.goals.achieved)
        assert maze.goals.reward
        self._reward = maze.goals.reward
        self._clock = np.zeros((size, 1))
        self._warnings = self.physics.warning[:, DIVERGENCE_WARNINGS, 1]  # how often each has come
        self._all_false = np.zeros(size, bool)
        self._goal: Array = np.zeros((size, len(self._achieved)), np.float32)
        self._path: list[Array] = []  # the episode's observations
        self._travelled: list[Array] = []  # filled in by _Measures

    def __reduce__(self) -> tuple[Any, ...]:
        """MuJoCo's batch cannot be pickled, so a copy makes its own and loads the state into it."""
        state = self.physics.state, self.physics.warning, self._goal, self._path, self._travelled
        return type(self), (self.maze, len(self._all_false), self._endless), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.physics.state[:], self.physics.warning[:], self._goal, self._path, self._travelled = state

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        self.physics.reset(stage=mujoco.mjtStage.mjSTAGE_NONE.value)
        self._qpos += rng.uniform(-_START_NOISE, _START_NOISE, self._qpos.shape)
        self._qvel += rng.normal(0, _START_NOISE, self._qvel.shape)
        self.physics.forward()
        self._goal = self.maze.draw_goals(rng, len(self._qpos), evaluation)
        self._path = [self._observe(0)]
        self._travelled = [np.zeros(len(self._qpos))]
        return State(self._path[0].copy(), self._goal.copy())

    def step(self, action: Array, playing: Array) -> Step:
        self._ctrl[:] = action
        all_playing = np.count_nonzero(playing) == len(playing)
        self.physics.step(None if all_playing else np.flatnonzero(playing), PHYSICS_STEPS)
        steps = len(self._path)
        diverged = self._diverged()
        if not np.count_nonzero(diverged):
            observation = self._observe(steps)
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                observation = self._observe(steps)
            observation[diverged] = self._path[-1][diverged]
        self._path.append(observation)
        reward = self._reward(observation.take(self._achieved, axis=1), self._goal)
        measures = _Measures(self.maze, self._path, self._travelled, steps, self._goal)
        out_of_time = not self._endless and steps >= self.maze.episode_steps
        truncated = ~self._all_false if out_of_time else self._all_false
        state = State(observation.copy(), self._goal.copy())
        return Step(state, reward, self._all_false, truncated, diverged, measures)

    def _diverged(self) -> Array:
        """Returns which simulations [n] have diverged.

        MuJoCo checks a state only as it steps on from it, so it has not seen what the last substep made.
        """
        diverged = self._warnings.any(axis=1) if np.count_nonzero(self._warnings) else self._all_false
        if all(np.abs(values).max() < _SAFE_MAGNITUDE for values in self._motion):
            return diverged
        return diverged | [self._fails_checks(row) for row in range(len(diverged))]

    def _fails_checks(self, row: int) -> bool:
        """Runs MuJoCo's own checks of positions, velocities and accelerations on a copy of one simulation."""
        largest = np.abs(np.concatenate([values[row] for values in self._motion])).max()
        if largest < _SAFE_MAGNITUDE:
            return False
        if not largest <= mujoco.mjMAXVAL:  # NaN too
            return True
        model = self.physics.model
        data = mujoco.MjData(model)
        mujoco.mj_setState(model, data, self.physics.state[row], mujoco.mjtState.mjSTATE_INTEGRATION)
        with timers_off:
            mujoco.mj_forward(model, data)
        return not np.abs(data.qacc).max() <= mujoco.mjMAXVAL

    def _observe(self, steps: int) -> Array:
        self._clock.fill(_CLOCK_TICK * steps)
        parts = [self._qpos, self._qvel, self._clock]
        if self.maze.small_block:
            slides = self.physics.qpos[:, self.maze.robot.positions :][:, :2]
            parts.append(SMALL_BLOCK + slides @ np.eye(2, 3))  # its x, y and fixed height
        return np.concatenate(parts, axis=1, dtype=np.float32)


@dataclass(eq=False)
class _Measures(Mapping[str, Array]):
    """A step's measures. They are computed when asked for, which a lane does only at an episode's last step."""

    maze: Maze
    path: list[Array]  # the observations
    travelled: list[Array]  # the distance up to each of them, as far as it has been asked for
    steps: int
    goal: Array

    @cached_property
    def _values(self) -> dict[str, Array]:
        if len(self.travelled) <= self.steps:
            places = np.array(self.path[len(self.travelled) - 1 : self.steps + 1])[..., :2]
            minus_moves = minus_distance(places[:-1], places[1:])
            self.travelled.extend(self.travelled[-1] - minus_moves.cumsum(axis=0, dtype=np.float64))
        achieved = self.path[self.steps].take(self.maze.goals.achieved, axis=1)
        return {
            "success": -minus_distance(achieved, self.goal) < self.maze.success_distance,
            "speed": self.travelled[self.steps] / self.steps,
            **self.maze.robot.measures(self.path[self.steps]),
        }

    def __getitem__(self, name: str) -> Array:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)
