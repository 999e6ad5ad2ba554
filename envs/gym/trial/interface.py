"""An environment's spaces, and whether `reset` and `step` answer as those and Gymnasium's interface say."""

import inspect
import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple, flatdim
from gymnasium.wrappers import NormalizeObservation, NormalizeReward, OrderEnforcing, PassiveEnvChecker, TimeLimit

from echelon.core.arrays import Array
from echelon.core.errors import InputError, described
from echelon.envs.gym import minigrid
from echelon.envs.gym.answers import checked_reset, checked_step
from echelon.envs.gym.features import LARGEST_OBSERVATION, Features, Flattened, Joined, encoded
from echelon.envs.gym.registration import Registration
from echelon.envs.gym.spec import GOAL_KEYS, GymSpec, has_goals, layers
from echelon.envs.gym.trial.episodes import SHORT_STEPS
from echelon.envs.gym.trial.precision import has_large_values, precision_faults
from echelon.envs.spaces import ActionSpace, ContinuousActions, DiscreteActions, JointActions

_MOST_COMBINATIONS = 1024  # of an action that is several choices at once
_UNBOUNDED = 1e9  # a bound this large stands for none
_PRECISION_EPISODES = 4
_TRIED_STEPS = 10
_OLD_INTERFACE_ERRORS = ("values to unpack", "keyword argument 'seed'", "keyword argument 'options'")
NO_NORMALISING = "Remove it: Echelon standardises inputs and rewards itself, and saves the statistics with the weights"


@dataclass(frozen=True)
class Interface:
    """What a first look at an environment shows."""

    spec: GymSpec
    faults: list[str]
    modules: set[str]  # that define it and its wrappers
    wrappers: list[str]  # the names of those that `gymnasium.make` does not add itself

    def may_report(self, key: str) -> bool:
        """Returns whether the environment's code names a key of info. Code that cannot be read may name any."""
        try:
            sources = [inspect.getsource(sys.modules[module]) for module in self.modules]
        except KeyError, OSError, TypeError:
            return True
        spellings = f'"{key}"', f"'{key}'", f"{key}="
        return any(spelling in source for source in sources for spelling in spellings)


def try_interface(name: str, registration: Registration, limit: int | None) -> Interface:
    """Checks an environment's spaces, and its answers to a reset and a few steps. `limit` is its time limit."""
    # The time limit's wrapper would stumble over a wrong answer before we saw it.
    with closing(registration.with_args(max_episode_steps=-1).make()) as env:
        actions = _action_space(name, env.action_space)
        spec = GymSpec(registration, env.observation_space, actions, _features(name, env, actions))
        faults = [*_declared_faults(name, env.action_space, spec), *_normalisers(name, env)]
        is_large = False
        for observation in _observations(name, env, spec, seed=0, steps=_TRIED_STEPS):
            faults += _misfits(name, spec.space, observation, "observation")
            try:
                spec = replace(spec, size=spec.size or spec.read(observation).observation.size)
            except (LookupError, TypeError, ValueError) as error:
                unreadable = f"{name} gave an observation that does not fit {spec.space}: {described(error)}"
                raise InputError(faults[0] if faults else unreadable) from error
            is_large |= has_large_values(observation)
        if is_large:
            steps = min(SHORT_STEPS, limit or SHORT_STEPS)
            episodes = (_observations(name, env, spec, seed, steps) for seed in range(_PRECISION_EPISODES))
            faults += precision_faults(name, chain.from_iterable(episodes))
        wrappers = _own_wrappers(env)
        classes = [each for layer in layers(env) for each in type(layer).__mro__ if issubclass(each, gymnasium.Env)]
    _check_size(name, spec.size or 0)
    return Interface(spec, faults, {each.__module__ for each in classes}, wrappers)


def _own_wrappers(env: gymnasium.Env[Any, Any]) -> list[str]:
    *wrappers, _ = layers(env)
    return [
        type(each).__name__ for each in wrappers if not isinstance(each, OrderEnforcing | PassiveEnvChecker | TimeLimit)
    ]


def _action_space(name: str, space: Space[Any]) -> ActionSpace:
    if isinstance(space, Discrete):
        return DiscreteActions(int(space.n), int(space.start))
    if isinstance(space, MultiDiscrete):
        return _joint_actions(name, space, space.nvec, space.start)
    if isinstance(space, MultiBinary):
        return _joint_actions(name, space, np.full(space.shape, 2), 0)
    if not isinstance(space, Box) or space.dtype.kind != "f":
        raise InputError(
            f"{name} has the action space {space}; Echelon takes a Box of floats, a Discrete, a MultiDiscrete or a "
            "MultiBinary. Turn it into one of those with a wrapper"
        )
    if not space.is_bounded():
        raise InputError(_unbounded(name, space))
    return ContinuousActions(space.low, space.high)


def _joint_actions(name: str, space: Space[Any], counts: Array, start: Array | int) -> JointActions:
    count = math.prod(counts.ravel().tolist())
    if count > _MOST_COMBINATIONS:
        raise InputError(
            f"{name} has the action space {space}, with {count:,} combinations; an agent chooses among at most "
            f"{_MOST_COMBINATIONS:,}. Offer fewer with a wrapper"
        )
    combinations = np.array(list(np.ndindex(*counts.ravel()))).reshape(count, *counts.shape) + start
    return JointActions(count, combinations=combinations.astype(space.dtype))


def _unbounded(name: str, space: Space[Any]) -> str:
    return f"{name} has unbounded actions, {space}; give it finite bounds, those of the actions that it really takes"


def _features(name: str, env: gymnasium.Env[Any, Any], actions: ActionSpace) -> Features:
    """Returns how observations are read. With continuous actions they are only flattened, as stored runs expect."""
    space = env.observation_space
    is_discrete = isinstance(actions, DiscreteActions)
    features_of = partial(encoded, of_minigrid=minigrid.shows_cells(env)) if is_discrete else Flattened
    features = features_of(space)
    try:
        size = features.size
    except NotImplementedError, ValueError:
        raise InputError(
            f"{name} has the observation space {space}, which is not a fixed number of values; "
            "turn it into numbers with a wrapper"
        ) from None
    _check_size(name, size)
    if not (isinstance(space, Dict) and has_goals(space)):
        return features
    if not env.has_wrapper_attr("compute_reward"):
        raise InputError(f"{name} has achieved_goal and desired_goal, but no compute_reward to score other goals")
    others = [(key, features_of(space[key])) for key in space if key not in GOAL_KEYS]
    return Joined([*others, ("achieved_goal", Flattened(space["achieved_goal"]))])


def _check_size(name: str, size: int) -> None:
    if size > LARGEST_OBSERVATION:
        raise InputError(
            f"{name} observes {size:,} values; the networks take states of up to {LARGEST_OBSERVATION:,}, not images"
        )


def _declared_faults(name: str, actions: Space[Any], spec: GymSpec) -> Iterator[str]:
    """Yields the faults that the spaces alone show."""
    if isinstance(actions, Box) and float(np.abs([actions.low, actions.high]).max()) >= _UNBOUNDED:
        yield _unbounded(name, actions)
    if isinstance(spec.space, Dict) and has_goals(spec.space):
        achieved, desired = (spec.space[key] for key in GOAL_KEYS)
        vectors = isinstance(achieved, Box | MultiBinary) and isinstance(desired, Box | MultiBinary)
        if not vectors or flatdim(achieved) != flatdim(desired):
            yield (
                f"{name} has the achieved_goal {achieved} and the desired_goal {desired}, but goals must be flat "
                "vectors of one size. Make each a Box, or wrap it in FlattenObservation to train without goals"
            )


def _normalisers(name: str, env: gymnasium.Env[Any, Any]) -> Iterator[str]:
    """Yields a fault for each of Gymnasium's wrappers that keeps running statistics."""
    for layer in layers(env):
        if isinstance(layer, NormalizeObservation | NormalizeReward) and layer.update_running_mean:
            yield (
                f"{name} is wrapped in {type(layer).__name__}, whose running statistics differ from copy to copy, "
                f"so an evaluation would not see what training saw. {NO_NORMALISING}"
            )


def _observations(name: str, env: gymnasium.Env[Any, Any], spec: GymSpec, seed: int, steps: int) -> Iterator[Any]:
    """Yields the observations of a reset and some random steps, as the environment gives them."""
    rng = np.random.default_rng(seed)
    try:
        yield checked_reset(name, env.reset(seed=seed))
        for action in spec.actions.random(rng, steps):
            answer = env.step(spec.actions.for_environment(action))
            observation, _, terminated, truncated, _ = checked_step(name, answer)
            yield observation
            if terminated or truncated:
                return
    except (TypeError, ValueError) as error:
        if not any(sign in str(error) for sign in _OLD_INTERFACE_ERRORS):
            raise
        raise InputError(
            f"{name} failed when it was tried: {described(error)}. Does it have the old gym interface? "
            "reset(self, *, seed=None, options=None) must return (observation, info), and step must return "
            "(observation, reward, terminated, truncated, info)"
        ) from error


def _misfits(name: str, space: Space[Any], value: Any, path: str) -> Iterator[str]:
    """Yields a fault for all that flattening by the space would lose. A Box's bounds are unused, so may be wrong."""
    cure = "correct its observation_space"
    if isinstance(space, Dict) and isinstance(value, Mapping):
        if value.keys() != space.keys():
            yield f"{name}: {path} has the keys {list(value)}, but is declared with {list(space)}; {cure}"
        for key in (key for key in space if key in value):
            yield from _misfits(name, space[key], value[key], f"{path}[{key!r}]")
    elif isinstance(space, Tuple) and isinstance(value, tuple | list):
        for index, (part_space, part) in enumerate(zip(space, value, strict=False)):
            yield from _misfits(name, part_space, part, f"{path}[{index}]")
    elif isinstance(space, Box | MultiBinary | Discrete | MultiDiscrete) and not _can_hold(space, np.asarray(value)):
        yield f"{name}: {path} is {value!r:.60}, which its declared space {space} cannot hold; {cure}"


def _can_hold(space: Box | MultiBinary | Discrete | MultiDiscrete, value: Array) -> bool:
    """Returns whether a value keeps its meaning when it is cast to the space's type."""
    if value.dtype.kind not in "biuf":
        return False
    if np.dtype(space.dtype).kind == "f":
        return True
    with np.errstate(invalid="ignore"):
        cast = value.astype(space.dtype)
    if not np.array_equal(cast, value):
        return False
    if isinstance(space, Box | MultiBinary):
        return True
    return cast.size == np.prod(space.shape or ()) and cast.reshape(space.shape or ()) in space
