"""Small Gymnasium environments with known behaviour. A task names one as `tests.toys:Name-v0`."""

import os
import sys
import time
from pathlib import Path

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, Text


class Counter(gymnasium.Env):
    """Observes its step and a random mark of the episode, in one array that it reuses. Pays 1, 2, 4, ..."""

    observation_space = Box(-np.inf, np.inf, (2,), np.float64)
    action_space = Box(np.array([2, -0.1], np.float32), np.array([5, 0], np.float32))

    def __init__(self, ends_after=None):
        self.ends_after, self.array = ends_after, np.zeros(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.array[:] = 0, self.np_random.random()
        return self.array, {}

    def step(self, action):
        assert action in self.action_space
        self.array[0] += 1
        return self.array, 2.0 ** (self.array[0] - 1), self.array[0] == self.ends_after, False, {}


class Reach(gymnasium.Env):
    """A goal environment: move a dot to a goal, in units of `scale`."""

    action_space = Box(-1, 1, (2,))

    def __init__(self, scale=1.0, sparse=False):
        self.scale, self.sparse = scale, sparse
        keys = ("observation", "achieved_goal", "desired_goal")
        self.observation_space = Dict({key: Box(-np.inf, np.inf, (2,), np.float64) for key in keys})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.position = self.np_random.uniform(-0.2, 0.2, 2) * self.scale
        self.goal = np.array([np.cos(angle), np.sin(angle)]) * self.scale
        return self.observe(), {}

    def step(self, action):
        self.position = (self.position + 0.1 * self.scale * action).clip(-2 * self.scale, 2 * self.scale)
        reward = self.compute_reward(self.position, self.goal, {})
        near = np.linalg.norm(self.position - self.goal) < 0.3 * self.scale
        return self.observe(), reward, False, False, {"is_success": near}

    def observe(self):
        return {"observation": self.position, "achieved_goal": self.position, "desired_goal": self.goal}

    def compute_reward(self, achieved_goal, desired_goal, info):
        distance = np.linalg.norm(achieved_goal - desired_goal, axis=-1)
        return -(distance >= 0.3 * self.scale).astype(float) if self.sparse else -distance


class OneGoalAtATime(Reach):
    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float(np.linalg.norm(achieved_goal - desired_goal))


class Faulty(Reach):
    """Goes wrong in the given way as soon as the file `trigger` exists."""

    def __init__(self, fault, trigger):
        super().__init__()
        self.fault, self.trigger = fault, Path(trigger)

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.trigger.exists():
            if self.fault == "raise":
                raise ValueError("the gearbox broke")
            if self.fault == "exit":
                os._exit(1)
            if self.fault == "quit":
                sys.exit()
            if self.fault == "shape":
                observation["observation"] = np.zeros(3)
            if self.fault == "chatter":
                print("step", flush=True)
            if self.fault in ("slow", "chatter"):
                time.sleep(0.003)
            if self.fault == "hang":
                while self.trigger.exists():
                    time.sleep(0.05)
            if self.fault == "observation":
                observation["observation"] = np.full(2, np.nan)
            if self.fault == "reward":
                reward = np.inf
        return observation, reward, *rest


class Counted(Reach):
    made = closed = 0

    def __init__(self):
        super().__init__()
        Counted.made += 1

    def close(self):
        Counted.closed += 1


class Unseeded(Reach):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=int.from_bytes(os.urandom(4)))


class GlobalRandom(Reach):
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return super().reset(seed=seed)

    def step(self, action):
        return super().step(action + np.random.randn(2))


class Laconic(Reach):
    """Tells of success only at step 150, and cannot score a goal without the step's info."""

    def reset(self, *, seed=None, options=None):
        self.steps = 0
        return super().reset(seed=seed)

    def step(self, action):
        self.steps += 1
        ended = self.steps == 150
        return self.observe(), self.compute_reward(0, 0, {"cost": 1}), ended, False, {"success": True} if ended else {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -info["cost"]


class Hover(Reach):
    """Reach in three dimensions, with the goal above or below the plane."""

    action_space = Box(-1, 1, (3,))

    def __init__(self):
        super().__init__()
        self.observation_space = Dict({key: Box(-np.inf, np.inf, (3,), np.float64) for key in self.observation_space})

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = np.append(self.position, 0)
        self.goal = np.append(self.goal, self.np_random.choice([-1, 1]))
        return self.observe(), {}


class Spaces(gymnasium.Env):
    def __init__(self, kind):
        self.observation_space = {"text": Text(5), "image": Box(0, 255, (84, 84, 3), np.uint8)}.get(
            kind, Box(0, 1, (1,))
        )
        self.action_space = {"discrete": Discrete(2), "unbounded": Box(-np.inf, 1, (1,))}.get(kind, Box(0, 1, (1,)))
        if kind == "sequence":
            self.observation_space = gymnasium.spaces.Sequence(Box(0, 1, (1,)))


gymnasium.register("Counter-v0", Counter, max_episode_steps=4)
gymnasium.register("Endless-v0", Reach)
gymnasium.register("Laconic-v0", Laconic)
gymnasium.register("Spaces-v0", Spaces)
for toy in (Reach, Hover, OneGoalAtATime, Faulty, Counted, Unseeded, GlobalRandom):
    gymnasium.register(f"{toy.__name__}-v0", toy, max_episode_steps=30)
