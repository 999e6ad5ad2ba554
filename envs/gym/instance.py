"""One copy of a Gymnasium environment: how it is made and read, and what it must answer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import gymnasium
import mujoco
import numpy as np
from gymnasium.spaces import Box, Dict, Space, flatten

from echelon.core.arrays import Array
from echelon.core.errors import InputError
from echelon.envs.gym.registration import Registration
from echelon.envs.spaces import to_bounds
from echelon.envs.task import State

GOAL_KEYS = ("achieved_goal", "desired_goal")
SUCCESS_KEYS = ("is_success", "success")
# MuJoCo answers each of these warnings by resetting the simulation. They are adjacent in its list.
_DIVERGENCE = slice(int(mujoco.mjtWarning.mjWARN_BADQPOS), int(mujoco.mjtWarning.mjWARN_BADQACC) + 1)


def has_goals(space: Space[Any]) -> bool:
    return isinstance(space, Dict) and all(key in space.spaces for key in GOAL_KEYS)


def layers(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    """The wrappers, from the outermost in, and then the environment itself."""
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env
    yield env


def checked_reset(name: str, answer: Any) -> Any:
    """The observation in what `reset` returned."""
    if not (isinstance(answer, tuple | list) and len(answer) == 2 and isinstance(answer[1], Mapping | None)):
        raise InputError(f"{name}: reset gave no info, as in the old gym interface; return (observation, info)")
    return answer[0]


def checked_step(name: str, answer: Any) -> tuple[Any, float, bool, bool, Mapping[str, Any]]:
    """What `step` returned, with the reward and the two flags as plain values."""
    count = len(answer) if isinstance(answer, tuple | list) else 1
    if count != 5:
        given = "4 values, the old gym interface" if count == 4 else f"{answer!r:.60}"
        raise InputError(f"{name}: step gave {given}; return (observation, reward, terminated, truncated, info)")
    observation, reward, terminated, truncated, info = answer
    if not isinstance(info, Mapping):
        raise InputError(f"{name}: the info of step is {info!r:.60}; return a dict, which may be empty")
    reward = _number(name, "the reward", reward)
    terminated = bool(_number(name, "terminated", terminated))
    truncated = bool(_number(name, "truncated", truncated))
    return observation, reward, terminated, truncated, info


def _number(name: str, what: str, value: Any) -> float:
    if isinstance(value, float | int):
        return float(value)
    array = np.asarray(value)
    if array.size != 1:
        raise InputError(f"{name}: {what} has {array.size} values; step must return one")
    try:
        return float(array.item())
    except (TypeError, ValueError):
        raise InputError(f"{name}: {what} is {value!r:.60}; step must return one number") from None


@dataclass(frozen=True)
class GymSpec:
    """How to make and read one environment. A goal environment's observation ends with its achieved goal."""

    registration: Registration
    space: Space[Any]
    actions: Box
    size: int | None = None  # of its first observation
    success: str | None = None  # the key of info. Without one, either of SUCCESS_KEYS counts when it appears
    success_at_any_step: bool = False
    isolated: bool = False  # each copy needs a process of its own
    ignores_seed: bool = False  # every fresh copy plays the same sequence of episodes

    @property
    def id(self) -> str:
        return self.registration.spec.id

    def read(self, observation: Any) -> State:
        parts, goal = [(self.space, observation)], np.zeros(0)
        if isinstance(self.space, Dict) and has_goals(self.space):
            keys = [*(key for key in self.space if key not in GOAL_KEYS), "achieved_goal"]
            parts, goal = ([(self.space[key], observation[key]) for key in keys], np.ravel(observation["desired_goal"]))
        flat = np.concatenate([np.asarray(flatten(space, part)) for space, part in parts], dtype=np.float32)
        if self.size not in (None, flat.size):
            raise ValueError(f"{self.id} gave an observation of {flat.size} values, after one of {self.size}")
        return State(flat[None], np.array([goal], np.float32))


class Outcome(NamedTuple):
    """What one action did in one copy."""

    state: State
    reward: float
    terminated: bool
    truncated: bool
    diverged: bool
    success: bool | None  # None if info does not say


class Copy:
    """A live environment in this process."""

    def __init__(self, outside: GymSpec) -> None:
        self._outside = outside
        self.env = outside.registration.make()
        self._success_keys = (outside.success,) if outside.success else SUCCESS_KEYS
        self._info: Mapping[str, Any] = {}

    def reset(self, seed: int) -> State:
        self._state = self._outside.read(checked_reset(self._outside.id, self.env.reset(seed=seed)))
        data = getattr(self.env.unwrapped, "data", None)
        self._physics = _Physics(data) if isinstance(data, mujoco.MjData) else None
        return self._state

    def step(self, action: Array) -> Outcome:
        """Apply a flat action within ±1."""
        outside = self._outside
        answer = self.env.step(to_bounds(action, outside.actions.low, outside.actions.high))
        if self._physics and self._physics.diverged():
            return Outcome(self._state, 0, False, False, True, None)
        observation, reward, terminated, truncated, self._info = checked_step(outside.id, answer)
        self._state = outside.read(observation)
        success = next((bool(self._info[key]) for key in self._success_keys if key in self._info), None)
        return Outcome(self._state, reward, terminated, truncated, False, success)

    def steps_to_end(self, actions: Array) -> int | None:
        """How many of these flat actions [n, size] end the episode, if they do. Nothing else is read."""
        space = self._outside.actions
        low, high = (np.broadcast_to(bound, (len(actions), *space.shape)) for bound in (space.low, space.high))
        for steps, action in enumerate(to_bounds(actions, low, high), 1):
            if any(self.env.step(action)[2:4]):
                return steps
        return None

    def info_keys(self) -> set[str]:
        """Those of the latest step."""
        return set(map(str, self._info))

    def judge(self, function: str, achieved: Array, goals: Array, batched: bool) -> Array:
        """What a function such as `compute_reward` gives for n pairs of flat goals [n, d], without any info."""
        assert isinstance(self._outside.space, Dict)
        shape = self._outside.space["desired_goal"].shape or ()
        if np.prod(shape) == goals.shape[1] and len(shape) > 1:
            achieved, goals = achieved.reshape(-1, *shape), goals.reshape(-1, *shape)
        compute = self.env.get_wrapper_attr(function)
        if batched:
            return np.asarray(compute(achieved, goals, np.full(len(goals), {})), np.float32)
        return np.asarray([compute(*pair, {}) for pair in zip(achieved, goals, strict=True)], np.float32)

    def render(self) -> object:
        return self.env.render()

    def close(self) -> None:
        self.env.close()


class _Physics:
    """Watches one episode of a MuJoCo simulation, which silently starts again when it diverges."""

    def __init__(self, data: mujoco.MjData) -> None:
        self._warnings = data.warning.number[_DIVERGENCE]
        self._warnings[:] = 0  # not every environment's reset clears them
        self._velocities = data.qvel

    def diverged(self) -> bool:
        # MuJoCo checks before it integrates, so it has not yet seen what the last substep did.
        sound = self._velocities.dot(self._velocities) < mujoco.mjMAXVAL**2
        return not sound or bool(np.count_nonzero(self._warnings))
