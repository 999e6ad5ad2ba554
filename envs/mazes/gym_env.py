"""A maze as a Gymnasium goal environment, for any RL library."""

from dataclasses import replace
from typing import Any, get_args

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict

from echelon.core.arrays import Array
from echelon.envs.mazes.batch import MazeBatch
from echelon.envs.mazes.maze import MAZES, Reward
from echelon.envs.task import State

Observation = dict[str, Array]


class MazeEnv(gymnasium.Env[Observation, Array]):
    """One maze. Goals are drawn from the training range, or with `evaluation=True` from the evaluation goals.

    The time limit is that of `gymnasium.make`, so `max_episode_steps` changes it. `reward` is "dense" or "sparse", and
    by default the task's own.
    """

    def __init__(
        self, name: str, evaluation: bool = False, render_mode: None = None, reward: Reward | None = None
    ) -> None:
        if reward not in (None, *get_args(Reward)):
            raise ValueError(f'a maze\'s reward is "dense" or "sparse", not {reward!r}')
        self._maze = replace(MAZES[name], reward=reward or MAZES[name].reward)
        self._goals = self._maze.goals
        self._evaluation = evaluation
        self._batch = MazeBatch(self._maze, 1, endless=True)
        goal_size = len(self._goals.achieved)
        sizes = {"observation": self._maze.observation_size, "achieved_goal": goal_size, "desired_goal": goal_size}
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
        assert self._goals.reward
        return self._goals.reward(np.asarray(achieved_goal), np.asarray(desired_goal))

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
        achieved = observation.take(self._goals.achieved)
        return {"observation": observation, "achieved_goal": achieved, "desired_goal": goal}
