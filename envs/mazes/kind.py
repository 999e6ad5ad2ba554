"""The mazes as a kind of task."""

from functools import partial

import gymnasium
import numpy as np

from echelon.core.arrays import Array
from echelon.envs.footage import Footage, Play
from echelon.envs.kind import Defaults, TaskKind
from echelon.envs.mazes.drawn import check_cost, custom_maze
from echelon.envs.mazes.maze import MAZES, Maze
from echelon.envs.mazes.robots import Ant
from echelon.envs.mazes.settings import MazeSettings
from echelon.envs.spaces import ContinuousActions
from echelon.envs.task import Envs, State, Subgoals, Task

# A faster ant keeps losing the small block, and steering that is more to learn than a route.
_SMALL_BLOCK: Defaults = {"action_range": 0.33, "subgoal_range": 0.2, "high": {"steps_per_update": 8}}
# Where a maze needs other settings than its robot's.
_TASK_DEFAULTS: dict[str, Defaults] = {
    # The block is not observed. Only the time tells whether the ant came round it or pushed it ahead.
    "AntPush": {"inputs": "timed"},
    "AntFall": {"inputs": "timed"},  # likewise, for whether the block has fallen
    "AntBlock": _SMALL_BLOCK,
    "AntBlockMaze": _SMALL_BLOCK,
}
# For the networks that learn from the task's reward. The returns of a sparse one reach −500.
_UNSHAPED = {"reward": "plain", "reward_scale": 0.1}
_SPARSE: Defaults = {"flat": _UNSHAPED, "high": _UNSHAPED, "ppo": {"reward": "plain"}}
_PAPER_ANT_EVALUATIONS = {"eval_every": 100_000, "eval_episodes": 50}


class Mazes(TaskKind[MazeSettings]):
    """The mazes of `maze.py`, in which a robot of `robots.py` has to reach a goal."""

    settings = MazeSettings
    summaries = {name: maze.summary for name, maze in MAZES.items()}  # noqa: RUF012

    def make(self, name: str, settings: MazeSettings) -> Task:
        return maze_task(name, custom_maze(MAZES[name], settings))

    def register_with_gymnasium(self) -> None:
        entry_point = f"{__package__}.gym_env:MazeEnv"
        for name, maze in MAZES.items():
            args = {"name": name}
            gymnasium.register(f"echelon/{name}-v0", entry_point, max_episode_steps=maze.episode_steps, kwargs=args)

    def check_limits(self, name: str, settings: MazeSettings) -> None:
        check_cost(MAZES[name], settings)

    def defaults(self, task: Task) -> list[Defaults]:
        for_reward = _SPARSE if task.goals and task.goals.sparse else {}
        return [MAZES[task.name].robot.defaults, _TASK_DEFAULTS.get(task.name, {}), for_reward]

    def preset_changes(self, task: Task, preset: str) -> Defaults:
        if preset != "paper":
            return {}
        maze = MAZES[task.name]
        motors = paper_noise(maze.robot.gear)
        noise = {"flat": motors, "low": motors, "high": paper_noise(maze.reach)}
        return noise | _PAPER_ANT_EVALUATIONS if isinstance(maze.robot, Ant) else noise

    def step_seconds(self, task: Task) -> float:
        return MAZES[task.name].robot.step_seconds

    def film(self, task: Task, play: Play) -> Footage:
        from echelon.envs.mazes.video import film  # loads MuJoCo and Pillow

        return film(task, play)


def paper_noise(bound: float) -> dict[str, float]:
    """Returns the hierarchy paper's noise settings, for networks that act within ±1.

    The paper gives noise in torque or in distance, of which `bound` is the most that an action can ask for.
    """
    return {"noise": 1 / bound, "target_noise": 0.2 / bound, "target_noise_clip": 0.5 / bound}


def maze_task(name: str, maze: Maze) -> Task:
    """Describes a maze as a task."""
    bound = np.ones(maze.robot.motors, np.float32)
    return Task(
        name=name,
        observation_size=maze.observation_size,
        goal_size=len(maze.goals.achieved),
        actions=ContinuousActions(-bound, bound),
        episode_steps=maze.episode_steps,
        fixed_length=True,
        make=partial(_make_batch, maze),
        read=_read,
        read_stacked=_read_stacked,
        goals=maze.goals,
        subgoals=Subgoals((0, 1), maze.reach),
        body=maze.robot,
        clock=maze.robot.positions + maze.robot.velocities,
    )


def _make_batch(maze: Maze, size: int) -> Envs:
    from echelon.envs.mazes.batch import MazeBatch  # loads MuJoCo

    return MazeBatch(maze, size)


def _read_stacked(space: object, observations: dict[str, Array]) -> State:
    """Returns many recorded observations of `MazeEnv` as a batch."""
    if not (isinstance(space, gymnasium.spaces.Dict) and {"observation", "desired_goal"} <= space.keys()):
        raise ValueError(f"its observations are {space}, but a maze's are a Dict with observation and desired_goal")
    seen = np.asarray(observations["observation"], np.float32)
    goal = np.asarray(observations["desired_goal"], np.float32)
    return State(seen, goal)


def _read(observation: dict[str, Array]) -> State:
    """Returns an observation of `MazeEnv` as a batch of one."""
    seen = np.array([observation["observation"]], np.float32)
    goal = np.array([observation["desired_goal"]], np.float32)
    return State(seen, goal)
