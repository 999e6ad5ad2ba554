"""One attempt at a run, as the writer of its folder."""

from __future__ import annotations

import platform
import time
import traceback
from collections.abc import Mapping, Sequence
from importlib.metadata import distributions
from itertools import count
from pathlib import Path

import numpy as np
import psutil

from . import checkpoints
from .checkpoints import Checkpoint, File, Groups, Segment
from .folder import RunFolder, to_json, write
from .metrics import Metric, to_parquet
from .progress import STATUS, Progress, State, Status

_PACKAGES = ("echelon-rl", "gymnasium", "mujoco", "mujoco-core", "numpy", "ray", "torch")


class Attempt:
    """Goes on from the newest whole checkpoint. It writes only below its own folder, and needs the run's lock."""

    def __init__(
        self, folder: RunFolder, agents: Mapping[str, str], tables: Sequence[str], target: int, began: float
    ) -> None:
        self.folder = folder
        self.checkpoint = checkpoints.latest(folder)
        self.path = folder.new_attempt()
        fresh = Progress(agents=dict(agents), steps=dict.fromkeys(tables, 0))
        self.progress = self.checkpoint.progress.model_copy(deep=True) if self.checkpoint else fresh
        self.status = Status(
            state="running", target_steps=target, resumed_from_steps=self.progress.main_steps, progress=self.progress
        )
        self._clock_offset = self.progress.seconds - began
        self._metrics: list[Metric] = []
        self._numbers = count(1)
        write(self.path / "attempt.json", to_json({"resumed_from_steps": self.progress.main_steps, **_machine()}))
        self.report("running")

    @property
    def seconds(self) -> float:
        """Of all the work that counts so far, start-up included."""
        return time.monotonic() + self._clock_offset

    def log(self, steps: int, values: Mapping[str, float]) -> None:
        seconds = self.seconds
        self._metrics += [Metric(steps, seconds, name, float(value)) for name, value in values.items()]

    def report(self, state: State, error: BaseException | None = None) -> None:
        self.status.state, self.status.error, self.progress.seconds = (
            state,
            str(error) if error else None,
            self.seconds,
        )
        write(self.path / STATUS, self.status.model_dump_json().encode(), durable=state != "running")
        if error:
            write(self.path / "error.txt", "".join(traceback.format_exception(error)).encode())

    def commit(
        self, arrays: Mapping[str, Groups], logs: Sequence[tuple[str, int, Path]], first_keys: Mapping[str, int]
    ) -> None:
        """Write a checkpoint, with the episode log from each table's first key on. The one before it stays."""
        before, self.progress.seconds = self.checkpoint, self.seconds
        number = next(self._numbers)
        place = self.path / "checkpoints" / f"{number:06d}"
        segments = [Segment(table=table, last_key=key, file=File.of(self.folder, path)) for table, key, path in logs]
        segments = [*(before.episodes if before else []), *segments]
        metrics = self._write(self.path / "metrics" / f"{number:06d}.parquet", to_parquet(self._metrics))
        self.checkpoint = Checkpoint(
            progress=self.progress.model_copy(deep=True),
            arrays={
                name: self._write(place / f"{name}.safetensors", checkpoints.serialise(groups))
                for name, groups in arrays.items()
            },
            episodes=[segment for segment in segments if segment.last_key >= first_keys[segment.table]],
            metrics=[*(before.metrics if before else []), metrics],
        )
        checkpoints.commit(place, self.checkpoint)
        self._metrics = []
        checkpoints.prune(self.folder, [self.checkpoint, *([before] if before else [])])

    def _write(self, path: Path, data: bytes) -> File:
        write(path, data)
        return File.of(self.folder, path)


def _machine() -> dict[str, object]:
    """What rounding depends on."""
    info = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    names = [line.partition(":")[2].strip() for line in info if line.startswith("model name")]
    return {
        "system": platform.platform(),
        "cpu": names[0] if names else platform.processor(),
        "cpu_features": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "cores": psutil.cpu_count(),
        "versions": {"python": platform.python_version()}
        | {name: found.version for name in _PACKAGES for found in distributions(name=name)},
    }
