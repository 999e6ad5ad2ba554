"""Refusing what cannot work on any machine, before anything starts. A stored run opens whatever these say."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from ..runs.datafile import DataFile
from ..runs.errors import InputError
from ..runs.schema import Count, Section
from .overrides import from_pairs, resolve

if TYPE_CHECKING:
    from .experiment import Experiment

MOST = {
    "population_size": 1024,
    "lanes": 4096,
    "lane_envs": 4096,
    "eval_episodes": 100_000,
    "threads": 256,
    "timeout_seconds": 10**7,
}
MOST_WORKERS = 1024
MOST_CELLS = 10**6  # of a maze
MOST_UPDATES = 10**7  # of one network in one round


def round_steps(experiment: Experiment) -> int:
    """About how many each behaviour plays in a round."""
    s, tasks = experiment.settings, map(experiment.task_of, experiment.method.behaviours)
    return s.lanes * max(s.lane_steps, s.lane_envs * max(task.random_steps or task.episode_steps for task in tasks))


def check_limits(experiment: Experiment) -> None:
    settings, task, method = experiment.settings, experiment.task, experiment.method
    for key, most in MOST.items():
        if getattr(settings, key) > most:
            raise InputError(f"{key} = {getattr(settings, key):,} is past the limit of {most:,}")
    if (cells := sum(map(len, (getattr(experiment.task_settings, "layout", None) or "").split()))) > MOST_CELLS:
        raise InputError(f"task.layout has {cells:,} cells, past the limit of {MOST_CELLS:,}")
    steps = round_steps(experiment)
    least = settings.lanes * settings.lane_steps if task.family == "outside" else steps  # whose episodes vary
    if settings.replay_steps < least and method.on_policy != set(method.behaviours):
        raise InputError(f"replay_steps = {settings.replay_steps:,} cannot hold one round of {least:,} steps")
    if settings.population_slot >= settings.population_size:
        raise InputError(f"population_slot must be below population_size, which is {settings.population_size}")
    if settings.population_size > 1 and task.family not in ("ant", "point"):
        raise InputError("a population needs rounds of equal length, as in the built-in mazes")
    for key, value in settings:
        if isinstance(value, DataFile) and not value.parts:
            raise InputError(f"{key} takes a path, and not a hash. The run that recorded it has a copy in RUN/{key}")
    for name, network in method.networks.items():
        if network.view.cut.steps > task.episode_steps:
            raise InputError(
                f"network {name} learns from windows of {network.view.cut.steps:,} steps, but an episode of "
                f"{task.name} has at most {task.episode_steps:,}; lower its c_train or c_rew"
            )
        if network.settings.owed(steps) > MOST_UPDATES:
            raise InputError(
                f"network {name} is past the limit of {MOST_UPDATES:,} updates in one round of {steps:,} steps; "
                "raise its steps_per_update, or lower its updates"
            )
    method.check_trainable(settings.keep_episodes)
    if experiment.recipe.sources:
        from .rehearsal import rehearse  # which needs `round_steps`

        rehearse(experiment)


class Workers(Section):
    """How many there are never changes a result, so these are no settings of a run."""

    collectors: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    shards: Annotated[Count, Field(le=MOST_WORKERS)] = 1


def checked_workers(collectors: int | None, shards: int) -> tuple[int | None, int]:
    workers = resolve(Workers, [], from_pairs([("collectors", collectors), ("shards", shards)]))
    return workers.collectors, workers.shards
