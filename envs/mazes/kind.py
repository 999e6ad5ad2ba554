"""The mazes as a kind of task."""

from __future__ import annotations

from functools import partial

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.footage import Footage, Play
from echelon.envs.kind import Defaults, TaskKind
from echelon.envs.mazes.drawn import check_cost, customised
from echelon.envs.mazes.maze import EPISODE_STEPS, MAZES, Maze
from echelon.envs.mazes.robots import Ant, Point
from echelon.envs.mazes.settings import MazeSettings
from echelon.envs.spaces import ContinuousActions
from echelon.envs.task import Envs, State, Subgoals, Task

_ROBOT_DEFAULTS: dict[type, Defaults] = {
    # In 10 steps the ant hardly leaves the spot. Over a flat agent's long chain of targets, pessimism adds up.
    # High learning rates keep it exploring, and lower ones then make its gait fast enough.
    Ant: {"c_switch": 100, "flat": {"pessimism": 0.25, "refine_after": 1_800_000}},
    Point: {"steps": 200_000, "eval_every": 20_000, "action_range": 1, "high": {"steps_per_update": 12}},
}
# With more torque the ant learns a faster gait, which keeps losing the small block.
_SMALL_BLOCK: Defaults = {
    "action_range": 0.32,
    "low": {"noise": 0.15},
    "high": {"steps_per_update": 12, "noise": 0.2, "gamma": 0.96},
    "flat": {"gamma": 0.996},
}
_TASK_DEFAULTS: dict[str, Defaults] = {
    # The block is not observed. Only the time tells whether the ant came round it or pushed it ahead.
    "AntPush": {"inputs": "timed", "action_range": 0.5, "high": {"steps_per_update": 12}},
    "AntBlock": _SMALL_BLOCK,
    "AntBlockMaze": _SMALL_BLOCK,
}


class Mazes(TaskKind[MazeSettings]):
    settings = MazeSettings
    summaries = {name: maze.summary for name, maze in MAZES.items()}  # noqa: RUF012

    def make(self, name: str, settings: MazeSettings) -> Task:
        return maze_task(name, customised(MAZES[name], settings))

    def check_limits(self, name: str, settings: MazeSettings) -> None:
        check_cost(MAZES[name], settings)

    def defaults(self, task: Task) -> list[Defaults]:
        return [_ROBOT_DEFAULTS.get(type(MAZES[task.name].robot), {}), _TASK_DEFAULTS.get(task.name, {})]

    def preset_changes(self, task: Task, preset: str) -> Defaults:
        if preset != "paper":
            return {}
        maze = MAZES[task.name]
        motors = paper_noise(maze.robot.gear)
        return {"flat": motors, "low": motors, "high": paper_noise(maze.reach)}

    def step_seconds(self, task: Task) -> float:
        return MAZES[task.name].robot.step_seconds

    def film(self, task: Task, play: Play) -> Footage:
        from echelon.envs.mazes.video import film  # loads MuJoCo and Pillow

        return film(task, play)


def paper_noise(bound: float) -> dict[str, float]:
    """The hierarchy paper gives noise in torque or in distance, up to `bound`, and networks act within ±1."""
    return {"noise": 1 / bound, "target_noise": 0.2 / bound, "target_noise_clip": 0.5 / bound}


def maze_task(name: str, maze: Maze) -> Task:
    bound = np.ones(maze.robot.motors, np.float32)
    return Task(
        name=name,
        observation_size=maze.observation_size,
        goal_size=2,
        actions=ContinuousActions(-bound, bound),
        episode_steps=EPISODE_STEPS,
        fixed_length=True,
        make=partial(_make_batch, maze),
        read=_read,
        goals=maze.goals,
        subgoals=Subgoals((0, 1), maze.reach),
        body=maze.robot,
        clock=maze.robot.positions + maze.robot.velocities,
    )


def _make_batch(maze: Maze, size: int) -> Envs:
    from echelon.envs.mazes.batch import MazeBatch  # loads MuJoCo

    return MazeBatch(maze, size)


def _read(observation: dict[str, Array]) -> State:
    return State(
        np.array([observation["observation"]], np.float32), np.array([observation["desired_goal"]], np.float32)
    )
