"""Refusing what cannot work on any machine, before anything starts. A stored run opens whatever these say."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from echelon.core.data_file import DataFile
from echelon.core.errors import InputError
from echelon.core.settings import Count, Section
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.overrides import from_pairs, resolve

MOST = {
    "population_size": 1024,
    "lanes": 4096,
    "lane_envs": 4096,
    "eval_episodes": 100_000,
    "threads": 256,
    "timeout_seconds": 10**7,
}
MOST_WORKERS = 1024
MOST_UPDATES = 10**7  # of one network in one round


def check_limits(experiment: Experiment) -> None:
    settings, task, method = experiment.settings, experiment.task, experiment.method
    for key, most in MOST.items():
        if getattr(settings, key) > most:
            raise InputError(f"{key} = {getattr(settings, key):,} is past the limit of {most:,}")
    steps = experiment.round_steps()
    least = steps if task.fixed_length else settings.lanes * settings.lane_steps
    if settings.table_capacity < least and method.on_policy != set(method.behaviours):
        raise InputError(f"replay_steps = {settings.table_capacity:,} cannot hold one round of {least:,} steps")
    if settings.population_slot >= settings.population_size:
        raise InputError(f"population_slot must be below population_size, which is {settings.population_size}")
    if settings.population_size > 1 and not task.fixed_length:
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


class WorkerCounts(Section):
    """How many there are never changes a result, so these are no settings of a run."""

    collectors: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    shards: Annotated[Count, Field(le=MOST_WORKERS)] = 1


def checked_workers(collectors: int | None, shards: int) -> tuple[int | None, int]:
    workers = resolve(WorkerCounts, [], from_pairs([("collectors", collectors), ("shards", shards)]))
    return workers.collectors, workers.shards
