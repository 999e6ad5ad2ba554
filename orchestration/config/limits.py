"""Refusing what cannot work on any machine, before anything starts. A stored run opens whatever these say."""

from operator import attrgetter
from typing import Annotated

from pydantic import Field

from echelon.core.data_file import file_keys
from echelon.core.errors import InputError
from echelon.core.settings import Count, Section
from echelon.orchestration.config.datasets import check_datasets
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.overrides import from_pairs, resolve
from echelon.orchestration.config.population import check_population

MOST = {  # the largest value of each setting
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
    """Raises `InputError` if the experiment could not be trained anywhere."""
    for key, most in MOST.items():
        value = getattr(experiment.settings, key)
        if value > most:
            raise InputError(f"{key} = {value:,} is past the limit of {most:,}")
    _check_replay_holds_a_round(experiment)
    check_population(experiment)
    _check_files_have_content(experiment)
    _check_networks(experiment)
    experiment.method.check_trainable(experiment.settings.keep_episodes)
    check_datasets(experiment)


def _check_replay_holds_a_round(experiment: Experiment) -> None:
    settings = experiment.settings
    if experiment.method.on_policy == set(experiment.method.behaviours):
        return  # only the newest round is read, and that is always kept
    least = experiment.round_steps() if experiment.task.fixed_length else settings.lanes * settings.lane_steps
    if settings.table_capacity < least:
        raise InputError(f"replay_steps = {settings.table_capacity:,} cannot hold one round of {least:,} steps")


def _check_files_have_content(experiment: Experiment) -> None:
    for key in file_keys(type(experiment.settings)):
        file = attrgetter(key)(experiment.settings)
        if file and not file.parts:
            raise InputError(f"{key} takes a path, and not a hash. The run that recorded it has a copy in RUN/{key}")


def _check_networks(experiment: Experiment) -> None:
    task = experiment.task
    steps = experiment.round_steps()
    for name, network in experiment.method.networks.items():
        if network.view.cut.steps > task.episode_steps:
            raise InputError(
                f"network {name} learns from windows of {network.view.cut.steps:,} steps, but an episode of "
                f"{task.name} has at most {task.episode_steps:,}; lower its c_train or c_rew"
            )
        if network.settings.updates_due(steps) > MOST_UPDATES:
            raise InputError(
                f"network {name} is past the limit of {MOST_UPDATES:,} updates in one round of {steps:,} steps; "
                "raise its steps_per_update, or lower its updates"
            )


class WorkerCounts(Section):
    """How many workers a run has. That never changes its result, so these are not among its settings."""

    collectors: Annotated[Count, Field(le=MOST_WORKERS)] | None = None
    shards: Annotated[Count, Field(le=MOST_WORKERS)] = 1


def checked_workers(collectors: int | None, shards: int) -> tuple[int | None, int]:
    """Returns the numbers of collectors and shards, or raises `InputError` as for a wrong setting."""
    workers = resolve(WorkerCounts, [], from_pairs([("collectors", collectors), ("shards", shards)]))
    return workers.collectors, workers.shards
