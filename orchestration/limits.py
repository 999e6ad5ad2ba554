"""Refusing what cannot work on this machine, before anything starts."""

from __future__ import annotations

from importlib.metadata import version

import psutil

from ..envs.task import Task
from ..runs.errors import InputError
from .method import Method
from .settings import Settings

MOST_WORKERS = 1024
_WORKER_BYTES = 150e6
_MOST = {"lanes": 4096, "lane_envs": 4096, "eval_episodes": 100_000, "threads": 256, "timeout_seconds": 10**7}


def check_limits(settings: Settings, task: Task, method: Method) -> None:
    for key, most in _MOST.items():
        if getattr(settings, key) > most:
            raise InputError(f"{key} = {getattr(settings, key):,} is past the limit of {most:,}")
    round_steps = settings.lanes * settings.lane_steps
    if task.family != "outside":  # every episode runs to its limit
        round_steps = max(round_steps, settings.lanes * settings.lane_envs * task.episode_steps)
    if settings.replay_steps < round_steps:
        raise InputError(f"replay_steps = {settings.replay_steps:,} cannot hold one round of {round_steps:,} steps")
    row_bytes = 4 * (task.observation_size + task.action_size + 2 * task.goal_size + 5)
    _check_memory("replay_steps", settings.replay_steps * len(method.behaviours) * row_bytes)
    for name, network in method.networks.items():
        if network.view.cut.steps > task.episode_steps:
            raise InputError(
                f"network {name} learns from windows of {network.view.cut.steps:,} steps, but an episode of "
                f"{task.name} has at most {task.episode_steps:,}; lower its c_train or c_rew"
            )
        widest = max(getattr(network.settings, "hidden", [1]))
        _check_memory(f"network {name}", 60 * network.members * widest * (widest + network.settings.batch))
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
        _check_memory(f"{name} = {count:,}", count * _WORKER_BYTES * processes)


def _check_memory(what: str, needed: float) -> None:
    if needed > (total := psutil.virtual_memory().total):
        raise InputError(f"{what} needs about {needed / 1e9:,.0f} GB, and this machine has {total / 1e9:,.0f} GB")
