"""Refusing what this machine has no room for, before anything starts."""

from __future__ import annotations

import os
import shutil
from collections import Counter
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from echelon.core.errors import InputError
from echelon.core.hardware import total_memory
from echelon.core.storage import Location
from echelon.orchestration.config.needs import WORKER_BYTES
from echelon.orchestration.placement.resources import Resources

_GROWS_WITH = {
    "shard": "replay_steps, the length of a round, and shards",
    "learner": "hidden, batch and members",
    "collector": "lane_envs, lane_steps, the length of an episode, and collectors",
    "driver": "hidden, batch, members and the population's seeds",
}


def check_machine(needs: Mapping[str, Resources], processes: bool) -> None:
    """`needs` is by worker. Workers that are not `processes` share their libraries."""
    kinds: Counter[str] = Counter()
    for name, need in needs.items():
        kinds[name.rpartition("/")[2].partition("-")[0]] += round(need.memory - WORKER_BYTES * (not processes))
    if kinds.total() > (total := total_memory()):
        kind = max(_GROWS_WITH, key=kinds.__getitem__)
        raise InputError(
            f"this needs about {_gigabytes(kinds.total())} of memory, and this machine has {_gigabytes(total)}. "
            f"Most is for {kind}s, and grows with {_GROWS_WITH[kind]}"
        )
    if any(need.gpus for need in needs.values()) and not gpus():
        raise InputError('device = "cuda", but torch finds no CUDA device; use "cpu"')


def _gigabytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count < 1e10 else f"{count / 1e9:,.0f} GB"


def check_disk(estimated: float, place: Location) -> None:
    """An estimate may be off, so this refuses only what is twice too large."""
    if isinstance(place, Path):
        free = shutil.disk_usage(next(folder for folder in (place, *place.parents) if folder.exists())).free
        if estimated > 2 * free:
            raise InputError(
                f"this needs about {estimated / 1e6:,.0f} MB of disk, and {place} has {free / 1e6:,.0f} MB"
            )


def gpus() -> list[str]:
    """The CUDA devices that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    count = _cuda_devices()
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",")][:count]
    return [str(index) for index in range(count)]


def _cuda_devices() -> int:
    if version("torch").endswith("+cpu"):  # which saves the seconds that its import takes
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
