"""A maze as a Gymnasium goal environment, for any RL library."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from echelon.core.arrays import Array
from echelon.envs.mazes.batch import MazeBatch
from echelon.envs.mazes.maze import MAZES
from echelon.envs.task import State, minus_distance

Observation = dict[str, Array]


class MazeEnv(gymnasium.Env[Observation, Array]):
    """One maze. Goals are drawn from the training range, or with `evaluation=True` are the evaluation goal.

    The time limit is that of `gymnasium.make`, so `max_episode_steps` changes it.
    """

    def __init__(self, name: str, evaluation: bool = False, render_mode: None = None) -> None:
        self._maze = MAZES[name]
        self._evaluation = evaluation
        self._batch = MazeBatch(self._maze, 1, episode_steps=None)
        sizes = {"observation": self._maze.observation_size, "achieved_goal": 2, "desired_goal": 2}
        self.observation_space = Dict({key: Box(-np.inf, np.inf, (size,)) for key, size in sizes.items()})
        self.action_space = Box(-1, 1, (self._maze.robot.motors,))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Observation, dict[str, Any]]:
        super().reset(seed=seed)
        return self._observe(self._batch.reset(self.np_random, self._evaluation)), {}

    def step(self, action: Array) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        action = np.asarray(action, float)
        motors = self._maze.robot.motors
        if action.size != motors or not np.isfinite(action).all():
            raise ValueError(f"an action is {motors} finite numbers, not {action}")
        step = self._batch.step(action.reshape(1, motors), np.ones(1, bool))
        info = {name: values[0].item() for name, values in {**step.measures, "diverged": step.diverged}.items()}
        info["is_success"] = info["success"]
        return self._observe(step.state), float(step.reward[0]), False, info["diverged"], info

    def compute_reward(self, achieved_goal: Array, desired_goal: Array, info: Any = None) -> Array:
        return minus_distance(np.asarray(achieved_goal), np.asarray(desired_goal))

    def compute_terminated(self, achieved_goal: Array, desired_goal: Array, info: Any = None) -> Array | bool:
        """Returns False, since an episode goes on at its goal. A batch of goals gets an answer for each."""
        shape = np.shape(achieved_goal)[:-1]
        return np.zeros(shape, bool) if shape else False

    def compute_truncated(self, achieved_goal: Array, desired_goal: Array, info: Any = None) -> Array | bool:
        """Returns whether `info`, one dict or one a goal, reports a divergence. The time limit is a wrapper's."""
        infos = np.broadcast_to(np.array(info, object), np.shape(achieved_goal)[:-1])
        diverged = [bool(each and each.get("diverged")) for each in infos.flat]
        return np.reshape(diverged, infos.shape) if infos.shape else diverged[0]

    def _observe(self, state: State) -> Observation:
        (observation,), (goal,) = state
        achieved = observation.take(self._maze.goals.achieved)
        return {"observation": observation, "achieved_goal": achieved, "desired_goal": goal}
