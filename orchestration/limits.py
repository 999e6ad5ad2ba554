"""Refusing what cannot work, anywhere or on this machine, before anything starts."""

from __future__ import annotations

from importlib.metadata import version

import psutil

from ..envs.task import Task
from ..runs.datafile import DataFile
from ..runs.errors import InputError
from .method import Method
from .settings import Settings

MOST_WORKERS = 1024
WORKER_BYTES = 150e6
_MOST = {
    "population_size": 1024,
    "lanes": 4096,
    "lane_envs": 4096,
    "eval_episodes": 100_000,
    "threads": 256,
    "timeout_seconds": 10**7,
}


def check_limits(settings: Settings, task: Task, method: Method) -> None:
    for key, most in _MOST.items():
        if getattr(settings, key) > most:
            raise InputError(f"{key} = {getattr(settings, key):,} is past the limit of {most:,}")
    round_steps = settings.lanes * settings.lane_steps
    if task.family != "outside":  # every episode runs to its limit
        round_steps = max(round_steps, settings.lanes * settings.lane_envs * task.episode_steps)
    if settings.replay_steps < round_steps and method.on_policy != set(method.behaviours):
        raise InputError(f"replay_steps = {settings.replay_steps:,} cannot hold one round of {round_steps:,} steps")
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


def replay_bytes(settings: Settings, task: Task, method: Method) -> int:
    row_bytes = 4 * (task.observation_size + task.action_size + 2 * task.goal_size + 5)
    return settings.replay_steps * len(method.behaviours) * row_bytes


def check_machine(settings: Settings, task: Task, method: Method) -> None:
    _check_memory("replay_steps", replay_bytes(settings, task, method))
    for name, network in method.networks.items():
        widest, members = max(getattr(network.settings, "hidden", [1])), network.members * settings.population_size
        _check_memory(f"network {name}", 60 * members * widest * (widest + network.settings.batch))
    if settings.device == "cuda" and not _has_cuda():
        raise InputError('device = "cuda", but torch finds no CUDA device; use "cpu"')


def _has_cuda() -> bool:
    if version("torch").endswith("+cpu"):  # which saves the seconds that its import takes
        return False
    import torch

    return torch.cuda.is_available()


def check_workers(collectors: int | None, shards: int, processes: bool) -> None:
    for name, count in (("collectors", collectors), ("shards", shards)):
        if count is None:
            continue
        if not (isinstance(count, int) and 1 <= count <= MOST_WORKERS):
            raise InputError(f"{name} must be a whole number from 1 to {MOST_WORKERS:,}, not {count!r}")
        _check_memory(f"{name} = {count:,}", count * WORKER_BYTES * processes)


def _check_memory(what: str, needed: float) -> None:
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(f"{what} needs about {needed / 1e9:,.0f} GB, and this machine has {total / 1e9:,.0f} GB")
