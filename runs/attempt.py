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
from threadpoolctl import threadpool_info

from . import checkpoints
from .checkpoints import Checkpoint, File, Groups, Segment
from .errors import RunError
from .folder import RunFolder, to_json
from .metrics import Metric, read_rows, to_parquet
from .progress import STATUS, Progress, State, Status
from .stores import Location, write

_PACKAGES = ("echelon-rl", "gymnasium", "mujoco", "mujoco-core", "numpy", "ray", "torch")
_STORE_REPORT_SECONDS = 5  # a write to an object store takes a good part of a round
_SILENT_SECONDS = 60


class Attempt:
    """Goes on from the newest whole checkpoint, and writes only below its own folder and to its own event file.

    An attempt with a higher number takes the run over. It makes its folder before it reads a checkpoint, and
    this one looks for such a folder before it deletes any, so a stale writer does no harm. `locked` says that
    the run's file lock is held for it, which tells readers that it is alive.
    """

    def __init__(
        self, folder: RunFolder, number: int, locked: bool, fresh: Progress, target: int, began: float
    ) -> None:
        from .events import EventFile  # loads protobuf

        self.folder, self.path = folder, folder.attempt(number)
        self.path.mkdir(parents=True)
        self._own_and_older()
        self.checkpoint = checkpoints.latest(folder)
        self.progress = self.checkpoint.progress.model_copy(deep=True) if self.checkpoint else fresh
        self.status = Status(
            state="running", target_steps=target, resumed_from_steps=self.progress.main_steps, progress=self.progress
        )
        self.latest: dict[str, float] = {}  # each metric's newest value
        self._locked, self._reported = locked, time.monotonic()
        self._clock_offset = self.progress.seconds - began
        self._metrics: list[Metric] = []
        self._numbers = count(1)
        self._events = EventFile(folder.path, self.path.name, time.time() - self.seconds)
        write(self.path / "attempt.json", to_json({"resumed_from_steps": self.progress.main_steps, **_machine()}))
        self.report("running")

    @property
    def seconds(self) -> float:
        """Of all the work that counts so far, start-up included."""
        return time.monotonic() + self._clock_offset

    @property
    def saved_steps(self) -> int:
        return self.checkpoint.progress.main_steps if self.checkpoint else 0

    def log(self, steps: int, values: Mapping[str, float]) -> None:
        seconds = self.seconds
        self.latest |= values
        self._metrics += [Metric(steps, seconds, name, float(value)) for name, value in values.items()]

    def report_round(self) -> None:
        self.progress.seconds = self.seconds
        if isinstance(self.path, Path) or time.monotonic() - self._reported >= _STORE_REPORT_SECONDS:
            self._own_and_older()
            self.report("running")

    def report(self, state: State, error: BaseException | None = None) -> None:
        status, gap = self.status, time.monotonic() - self._reported
        self._reported += gap
        status.state, status.error, self.progress.seconds = state, str(error) if error else None, self.seconds
        status.alive_until = None if self._locked else time.time() + max(_SILENT_SECONDS, 3 * gap)
        write(self.path / STATUS, status.model_dump_json().encode(), durable=state != "running")
        if error:
            write(self.path / "error.txt", "".join(traceback.format_exception(error)).encode())

    def commit(
        self, arrays: Mapping[str, Groups], logs: Sequence[tuple[str, int, Location]], first_keys: Mapping[str, int]
    ) -> None:
        """Write a checkpoint, with the episode log from each table's first key on. The one before it stays."""
        before, self.progress.seconds = self.checkpoint, self.seconds
        number, folder = next(self._numbers), self.folder
        place = self.path / "checkpoints" / f"{number:06d}"
        segments = [Segment(table=table, last_key=key, file=File.of(folder, path)) for table, key, path in logs]
        segments = [*(before.episodes if before else []), *segments]
        metrics = File.written(folder, self.path / "metrics" / f"{number:06d}.parquet", to_parquet(self._metrics))
        self.checkpoint = Checkpoint(
            progress=self.progress.model_copy(deep=True),
            arrays={
                name: File.written(folder, place / f"{name}.safetensors", checkpoints.serialise(groups))
                for name, groups in arrays.items()
            },
            episodes=[segment for segment in segments if segment.last_key >= first_keys[segment.table]],
            metrics=[*(before.metrics if before else []), metrics],
        )
        checkpoints.commit(place, self.checkpoint)
        rows, self._metrics = self._metrics, []
        checkpoints.prune(folder, self._own_and_older(), [self.checkpoint, *([before] if before else [])])
        inherited = before.metrics if before and number == 1 else []
        self._events.add([*read_rows(folder.path / file.path for file in inherited), *rows])

    def _own_and_older(self) -> list[Location]:
        attempts = self.folder.attempts()
        if self.path not in attempts:
            raise RunError(f"{self.path} has been deleted")
        if attempts[-1] != self.path:
            raise RunError(f"another process has taken over {self.folder.path}")
        return attempts


def _machine() -> dict[str, object]:
    """What rounding depends on."""
    info = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    names = [line.partition(":")[2].strip() for line in info if line.startswith("model name")]
    return {
        "system": platform.platform(),
        "cpu": names[0] if names else platform.processor(),
        "cpu_features": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "blas_kernels": [each.get("architecture") for each in threadpool_info() if each["user_api"] == "blas"],
        "cores": psutil.cpu_count(),
        "versions": {"python": platform.python_version()}
        | {name: found.version for name in _PACKAGES for found in distributions(name=name)},
    }
