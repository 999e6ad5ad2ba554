"""Refusing what this machine is too small for, before anything starts."""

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


def check_machine(workers: Mapping[str, Resources], processes: bool) -> None:
    """Raises `InputError` if this machine lacks the memory or the GPU for these workers, which are given by name.

    Workers that are not `processes` are threads, and share one copy of Python and its libraries.
    """
    shared_bytes = 0 if processes else WORKER_BYTES
    bytes_by_role: Counter[str] = Counter()
    for name, resources in workers.items():
        bytes_by_role[_role(name)] += round(resources.memory - shared_bytes)
    needed = bytes_by_role.total()
    if needed > total_memory():
        largest = max(_GROWS_WITH, key=lambda role: bytes_by_role[role])
        raise InputError(
            f"this needs about {_gigabytes(needed)} of memory, and this machine has {_gigabytes(total_memory())}. "
            f"Most is for {largest}s, and grows with {_GROWS_WITH[largest]}"
        )
    if any(resources.gpus for resources in workers.values()) and not gpus():
        raise InputError('device = "cuda", but torch finds no CUDA device; use "cpu"')


def _role(worker: str) -> str:
    """Returns "shard" for "shard-0", and for "3/shard-0", which is that of seed 3."""
    return worker.rpartition("/")[2].partition("-")[0]


def _gigabytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count < 1e10 else f"{count / 1e9:,.0f} GB"


def check_disk(estimated_bytes: float, out: Location) -> None:
    """Raises `InputError` if the results would fill the disk twice over. The margin is for the estimate's error."""
    if not isinstance(out, Path):
        return
    nearest_existing = next(folder for folder in (out, *out.parents) if folder.exists())
    free = shutil.disk_usage(nearest_existing).free
    if estimated_bytes > 2 * free:
        raise InputError(
            f"this needs about {estimated_bytes / 1e6:,.0f} MB of disk, and {out} has {free / 1e6:,.0f} MB"
        )


def gpus() -> list[str]:
    """Returns the CUDA devices that this process may use, as CUDA_VISIBLE_DEVICES names them."""
    count = _cuda_devices()
    if visible := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return [name.strip() for name in visible.split(",")][:count]
    return [str(index) for index in range(count)]


def _cuda_devices() -> int:
    if version("torch").endswith("+cpu"):  # which saves the seconds that its import takes
        return 0
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0
