"""The levels of a hierarchy as a user declares them, and the checks that they fit together."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from numbers import Integral, Real

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import InputError, described, unknown
from echelon.core.settings import Positive
from echelon.envs.task import Task
from echelon.learners.network import Network
from echelon.learners.settings import DecisionsSettings, HighSettings, LowSettings, MLPSettings, SubgoalStepsSettings
from echelon.policies.inputs import subgoals_of
from echelon.policies.subgoals import FunctionSpace, LearnedSpace, SubgoalSpace, as_space

_TRIAL_ROWS = 3  # on which a user's function is tried


class MiddleSettings(HighSettings):
    """An agent that sets subgoals in order to reach its own. Its discount and `c_rew` count its decisions."""

    steps_per_update: Positive = 8
    model: MLPSettings = MLPSettings(normalise=True)
    view: SubgoalStepsSettings = SubgoalStepsSettings(gamma=0.8, distance_cost=0, reward_scale=0.3, c_rew=1)  # type: ignore[assignment]


@dataclass(frozen=True)
class Level:
    """One level of a `hierarchy`. The top one pursues the task, and each other one the subgoal that it is given.

    Attributes:
        name: The name of its network, and of its metrics.
        settings: `HighSettings` for the top level, `LowSettings` for the lowest, and `MiddleSettings` between them.
        period: Environment steps between its decisions, which is a multiple of the period below. The lowest level
            acts at every step.
        space: Where the subgoals that it sets lie. By default that is the task's position. Otherwise it is a function
            from observations [n, size] to positions [n, d], or the name of one of the hierarchy's `networks`, whose
            outputs for an observation are its position.
        reach: Its subgoals lie within ±reach of the agent's position, on each axis. Only the task's position has a
            default.
        inputs: What its network sees, as a function from observations and their goals or subgoals to arrays [n, k].
        hindsight: The share of its rows whose subgoal becomes a position that was reached later in the episode.
        window: For the top level, the steps of the task's reward in a transition. By default that is its period.
        eval_period: Its period in evaluations and in the trained policy. By default that is `period` too.
    """

    name: str
    settings: HighSettings | LowSettings
    period: int = 1
    space: Callable[[Array], Array] | str | None = None
    reach: float | None = None
    inputs: Callable[[Array, Array], Array] | None = None
    hindsight: float = 0
    window: int | None = None
    eval_period: int | None = None


def check_levels(levels: Sequence[Level], networks: Mapping[str, Network]) -> None:
    """Raises `InputError` unless the levels, from the top down, make a hierarchy with these further networks."""
    if not isinstance(levels, Sequence) or len(levels) < 2 or not all(isinstance(each, Level) for each in levels):
        raise InputError("a hierarchy takes a list of at least two Levels, from the top down")
    names = [*(level.name for level in levels), *networks]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f'two levels or networks of the hierarchy are called "{name}"')
    for number, level in enumerate(levels):
        _check_numbers(level)
        _check_role(level, top=number == 0, lowest=number == len(levels) - 1)
    for above, below in pairwise(levels):
        if above.period % below.period:
            raise InputError(
                f"level {above.name} decides every {above.period} steps, which must be a multiple of the "
                f"{below.period} of level {below.name} below it"
            )


def subgoal_space(level: Level, task: Task, networks: Mapping[str, Network]) -> SubgoalSpace:
    """Returns the space of the subgoals that a level sets."""
    if level.space is None:
        position = as_space(subgoals_of(task))
        return replace(position, reach=float(level.reach)) if level.reach else position
    if level.reach is None:
        raise InputError(f"level {level.name} has a space of its own, so give it a reach: how far its subgoals may lie")
    reach = float(level.reach)
    if not isinstance(level.space, str):
        size = output_size(f"the space of level {level.name}", level.space, task.observation_size)
        return FunctionSpace(size, reach, level.space)
    if level.space not in networks:
        raise InputError(f"the space of level {level.name}: {unknown('network', level.space, networks)}")
    inputs, outputs = networks[level.space].view.sizes
    if inputs != task.observation_size:
        raise InputError(
            f"network {level.space} is the space of level {level.name}, so its inputs must be the "
            f"{task.observation_size} entries of an observation, but its view has {inputs}"
        )
    return LearnedSpace(outputs, reach, level.space)


def output_size(what: str, function: Callable[..., Array], *input_sizes: int) -> int:
    """Tries a user's function of arrays [n, size], and returns the k of the array [n, k] that it gives."""
    arguments = [np.zeros((_TRIAL_ROWS, size), np.float32) for size in input_sizes]
    shapes = " and ".join(f"[n, {size}]" for size in input_sizes)
    try:
        with np.errstate(all="ignore"):  # zeros need not be a real observation
            result = np.asarray(function(*arguments), np.float32)
    except Exception as error:
        raise InputError(
            f"{what} must be a function of NumPy arrays {shapes}, but it failed: {described(error)}"
        ) from error
    if result.ndim != 2 or len(result) != _TRIAL_ROWS or not result.size:
        raise InputError(
            f"{what} must turn arrays {shapes} into an array [n, k], "
            f"but for n = {_TRIAL_ROWS} it gave the shape {list(result.shape)}"
        )
    return int(result.shape[1])


def _check_numbers(level: Level) -> None:
    optional = {"window": level.window, "eval_period": level.eval_period}
    given = {key: steps for key, steps in optional.items() if steps is not None}
    for key, steps in {"period": level.period, **given}.items():
        if not (isinstance(steps, Integral) and steps >= 1):
            raise InputError(f"the {key} of level {level.name} must be a whole number of steps above 0, not {steps!r}")
    if level.reach is not None and not (isinstance(level.reach, Real) and 0 < level.reach < math.inf):
        raise InputError(f"the reach of level {level.name} must be one number above 0, not {level.reach!r}")
    if not (isinstance(level.hindsight, Real) and 0 <= level.hindsight <= 1):
        raise InputError(f"the hindsight of level {level.name} must be a share from 0 to 1, not {level.hindsight!r}")


def _check_role(level: Level, top: bool, lowest: bool) -> None:
    if isinstance(level.settings, type):
        raise InputError(f"level {level.name} needs settings, such as `settings.high`, and not their class")
    if not isinstance(getattr(level.settings, "view", None), DecisionsSettings if top else SubgoalStepsSettings):
        raise InputError(
            f"level {level.name} cannot have {type(level.settings).__name__} in its place. The levels go from the "
            "top down, with HighSettings, then any MiddleSettings, and then LowSettings"
        )
    if lowest and (level.period != 1 or level.eval_period or level.space is not None or level.reach is not None):
        raise InputError(
            f"level {level.name} is the lowest, so it acts at every step and sets no subgoals; give the period, "
            "space and reach to the level above it"
        )
    if top and level.hindsight:
        raise InputError(f"level {level.name} is the top one, so it has no subgoal that hindsight could replace")
    if not top and level.window is not None:
        raise InputError(f"only the top level has a window; for level {level.name}, set c_rew")
