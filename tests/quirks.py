"""Gymnasium environments with the quirks that users' own have. A task names one as `tests.quirks:Name-v0`."""

from pathlib import Path

import gymnasium
import numpy as np
from gymnasium import wrappers
from gymnasium.envs.mujoco.half_cheetah_v5 import HalfCheetahEnv
from gymnasium.spaces import Box, Dict, Discrete

from tests.toys import Reach


class Walk(gymnasium.Env):
    """Walks along a line from a random start, and pays its nearness to 0."""

    observation_space = Box(-np.inf, np.inf, (1,))
    action_space = Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x, self.steps = self.start(), 0
        return np.float32([self.x]), {}

    def start(self):
        return self.np_random.uniform(-1, 1)

    def step(self, action):
        self.x += float(np.clip(action[0], -1, 1))
        self.steps += 1
        return np.float32([self.x]), -abs(self.x), self.ends(), False, self.info()

    def ends(self):
        return False

    def info(self):
        return {}


class OneWorld(Walk):
    """Every copy in a process moves the same thing."""

    world = 0.0
    x = property(lambda _: OneWorld.world, lambda _, x: setattr(OneWorld, "world", x))


class OneRobot(Walk):
    """Every copy in every process moves the same thing."""

    def __init__(self, file):
        self.file = Path(file)

    x = property(lambda self: float(self.file.read_text()), lambda self, x: self.file.write_text(str(x)))


class OneInstance(Walk):
    """Refuses a second copy in one process."""

    open = False

    def __init__(self):
        assert not OneInstance.open, "it is running already"
        OneInstance.open = True

    def close(self):
        OneInstance.open = False


class OwnSeed(Walk):
    """Ignores the seed of reset, so every fresh copy plays the same episodes."""

    def __init__(self):
        self.rng = np.random.default_rng(7)

    def start(self):
        return self.rng.uniform(-1, 1)


class OwnHorizon(Walk):
    """Ends its own episodes, with no registered time limit."""

    def __init__(self, horizon):
        self.horizon = horizon

    def ends(self):
        return self.steps == self.horizon


class FarExit(Walk):
    """Ends only at a place that random actions never reach."""

    def ends(self):
        return self.x > 1200


class Gate(Walk):
    """Reports success at its third step alone."""

    def info(self):
        return {"success": self.steps == 3}


class Prize(Walk):
    """Speaks only when it is won, which random actions do not manage."""

    def ends(self):
        return self.x > 15

    def info(self):
        return {"is_success": True, "won": True} if self.ends() else {}


class Declared(Walk):
    """Declares other spaces than it uses."""

    def __init__(self, bound=1, observed="floats"):
        self.action_space = Box(-bound, bound, (1,))
        spaces = {"integers": Box(-99, 99, (1,), int), "cell": Discrete(3), "narrow": Box(0, 0.1, (1,))}
        self.observation_space = spaces.get(observed, Walk.observation_space)


class Answers(Walk):
    """Answers reset or step in a wrong form."""

    def __init__(self, wrong):
        self.wrong = wrong

    def reset(self, *, seed=None, options=None):
        answer = super().reset(seed=seed)
        return answer[0] if self.wrong == "reset" else answer

    def step(self, action):
        observation, reward, *_ = right = super().step(action)
        return {
            "four": (observation, reward, False, {}),
            "vector": (observation, np.zeros(2), False, False, {}),
            "none": (observation, None, False, False, {}),
            "info": (observation, reward, False, False, None),
        }.get(self.wrong, right)


class NoSeedArgument(Walk):
    def reset(self):
        return np.zeros(1)


class Centred(gymnasium.ObservationWrapper):
    mean = 0

    def observation(self, observation):
        self.mean = 0.99 * self.mean + 0.01 * observation
        return observation - self.mean


class Noisy(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.rng = np.random.default_rng(0)

    def observation(self, observation):
        return observation + self.rng.normal()


class Halved(gymnasium.RewardWrapper):
    def reward(self, reward):
        return reward / 2


class HalvedToMatch(Halved):
    def compute_reward(self, *args):
        return self.env.compute_reward(*args) / 2


class Fuel(Reach):
    """Pays a cost that compute_reward can know only from info."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return super().compute_reward(achieved_goal, desired_goal, info) - info.get("fuel", 0)

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, self.compute_reward(self.position, self.goal, {"fuel": abs(action).sum()}), *rest


class Prized(Reach):
    """Pays 1 at a goal that random actions never reach."""

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 1.0 * (np.linalg.norm(achieved_goal - desired_goal, axis=-1) < 0.01)


class Episodic(Prized):
    def compute_terminated(self, achieved_goal, desired_goal, info):
        return bool(np.linalg.norm(achieved_goal - desired_goal) < 0.01)


class Cells(Walk):
    observation_space = Dict(achieved_goal=Discrete(2), desired_goal=Discrete(2))

    def reset(self, *, seed=None, options=None):
        return {"achieved_goal": 0, "desired_goal": 1}, {}

    def step(self, action):
        return self.reset()[0], 0, False, False, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return 0


class Exploding(HalfCheetahEnv):
    """Its simulation diverges in the middle of an episode."""

    def reset_model(self):
        self.steps = 0
        return super().reset_model()

    def step(self, action):
        self.steps += 1
        if self.steps == 15:
            self.data.qvel[:] = 1e12
        return super().step(action)


def doubled_goals(env):
    return wrappers.TransformObservation(env, lambda seen: {k: 2 * v for k, v in seen.items()}, env.observation_space)


FACTORIES = {
    "Lambda": lambda: wrappers.TransformReward(Walk(), lambda reward: reward / 2),
    "Arrays": lambda: wrappers.RescaleAction(Walk(), np.float32([-3]), np.float32([3])),
    "OnMake": lambda: Halved(gymnasium.make("Walk-v0")),
    "Stacked": lambda: wrappers.FrameStackObservation(gymnasium.make("Walk-v0"), 2),
    "Statistics": lambda: wrappers.RecordEpisodeStatistics(Walk()),
    "Noisy": lambda: Noisy(Walk()),
    "Normalised": lambda: wrappers.NormalizeObservation(Walk()),
    "NormalisedReward": lambda: wrappers.NormalizeReward(Walk()),
    "Centred": lambda: Centred(Walk()),
    "ClipAction": lambda: wrappers.ClipAction(Walk()),
    "WrappedFour": lambda: Halved(Answers("four")),
    "HalvedGoals": lambda: Halved(Reach()),
    "HalvedSparse": lambda: Halved(Prized()),
    "DoubledGoals": lambda: doubled_goals(Reach()),
    "DoubledSparse": lambda: doubled_goals(Prized()),
    "Matched": lambda: HalvedToMatch(Reach()),
    "CountedSparse": lambda: wrappers.RecordEpisodeStatistics(Prized()),
}
LIMITED = Walk, OneWorld, OneRobot, OneInstance, OwnSeed, Gate, Prize, Declared, Answers, NoSeedArgument, Fuel
for name, make in (FACTORIES | {each.__name__: each for each in (*LIMITED, Episodic, Cells, Exploding)}).items():
    gymnasium.register(f"{name}-v0", make, max_episode_steps=20)
gymnasium.register("OwnHorizon-v0", OwnHorizon)
gymnasium.register("FarExit-v0", FarExit)
