"""One attempt at a run, as the writer of its folder."""

import platform
import time
import traceback
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import distributions
from itertools import count
from pathlib import Path

import numpy as np

from echelon.core.errors import RunError, warn
from echelon.core.hardware import cores
from echelon.core.storage import Location, is_file, write
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint, File, Groups, Segment
from echelon.runs.cleanup import delete_replaced, has_lost_replay, pruned_message
from echelon.runs.folder import CONFIG, RunFolder, to_json
from echelon.runs.heartbeat import token_file
from echelon.runs.metrics import Metric, read_rows, to_parquet
from echelon.runs.progress import Evaluation, Highlights, Progress
from echelon.runs.revision import REVISION, blas_kernels, continued, current_origin
from echelon.runs.status import STATUS, State, Status, with_origins

_PACKAGES = ("echelon-rl", "gymnasium", "mujoco", "mujoco-core", "numpy", "ray", "torch")
_STORE_STATUS_SECONDS = 5  # a write to an object store takes a good part of a round


class TakenOver(RunError):
    """Another process has begun a later attempt at the same run."""


class Attempt:
    """Goes on from the newest whole checkpoint, and writes only below its own folder and to its own event file.

    An attempt with a higher number takes the run over. Its folder is made before it reads a checkpoint, and
    this one looks for such a folder before it deletes anything, so a stale writer does no harm.

    `began` is the time.monotonic() from which its seconds count, and `token` that of its lease.
    """

    def __init__(
        self, folder: RunFolder, number: int, fresh: Progress, target_steps: int, began: float, token: str | None = None
    ) -> None:
        from echelon.runs.events import EventFile  # loads protobuf

        self.folder = folder
        self.path = folder.attempt(number)
        self._target_steps = target_steps
        self._token = token
        attempts = self.check_newest()
        final = self._final_checkpoint()
        self.is_finished = final is not None  # so there is nothing to train, and no replay is needed
        self.checkpoint = final or self._checkpoint_to_resume()
        saved = with_origins(self.checkpoint.progress, attempts) if self.checkpoint else fresh
        self.progress = saved.with_evaluations(saved.evaluations)
        self.highlights = Highlights(saved.evaluations)
        self.latest: dict[str, float] = {}  # each metric's newest value
        self._resumed_from_steps = saved.main_steps
        if not self.is_finished:
            self.progress.finished = False
            self.progress.best = []
            self.progress.origins = continued(saved.origins, current_origin(saved.main_steps))

        self._clock_offset = saved.seconds - began
        self.ended_as: State | None = None
        self._manifest: File | None = None  # of the newest checkpoint that this attempt made
        self._checkpoint_numbers = count(1)
        self._unsaved_metrics: list[Metric] = []
        self._new_metrics: list[Metric] = []
        self._metrics_for_events = list(self.checkpoint.metrics) if self.checkpoint else []
        self._rows_for_events: list[Metric] = []
        self._events = EventFile(folder.path, self.path.name, time.time() - self.seconds)
        record = {"resumed_from_steps": saved.main_steps, "revision": REVISION, **_machine()}
        write(self.path / "attempt.json", to_json(record), inside=self.path)
        self._write_running()

    def _final_checkpoint(self) -> Checkpoint | None:
        newest, _ = checkpoints.search(self.folder, Checkpoint.weights)
        return newest if newest and newest.progress.has_finished(self._target_steps) else None

    def _checkpoint_to_resume(self) -> Checkpoint | None:
        if has_lost_replay(self.folder):
            raise RunError(pruned_message(self.folder))
        return checkpoints.latest(self.folder)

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
        rows = [Metric(steps, seconds, name, float(value)) for name, value in values.items()]
        self._unsaved_metrics += rows
        self._new_metrics += rows

    def take_new_metrics(self) -> list[Metric]:
        """Returns the rows that have been logged since the last call, saved or not."""
        rows = self._new_metrics
        self._new_metrics = []
        return rows

    def add_evaluation(self, evaluation: Evaluation) -> None:
        self.progress.evaluations.append(evaluation)
        self.highlights.add(evaluation)
        self.log(evaluation.steps, {f"eval/{evaluation.agent}/{k}": v for k, v in evaluation.outcomes.items()})

    def running_status(self) -> Status:
        """Returns a snapshot whose size does not grow with the run's history."""
        progress = self.progress.with_evaluations(self.highlights.for_summary())
        progress.seconds = self.seconds
        return self._status("running", progress, abridged=True)

    def end_round(self) -> None:
        if isinstance(self.path, Path) or time.monotonic() - self._status_written >= _STORE_STATUS_SECONDS:
            self.check_newest()
            self._write_running()

    def end(self, state: State, error: BaseException | None = None) -> None:
        """Records how the attempt ended, with no more progress than its checkpoint holds."""
        if state == "done":
            self._write_events([])
        progress = self.checkpoint.progress if self.checkpoint else Progress.none(self.progress.agents)
        status = self._status(state, progress, abridged=False)
        status.error = str(error) if error else None
        if self._manifest and self.checkpoint:
            status.rests_on = [self._manifest, *self.checkpoint.weights()]
        self._check_there()
        write(self.path / STATUS, status.model_dump_json().encode(), inside=self.path)
        self.ended_as = state
        if error:
            write(self.path / "error.txt", "".join(traceback.format_exception(error)).encode(), inside=self.path)

    def commit(
        self, arrays: Mapping[str, Groups], logs: Sequence[tuple[str, int, Location]], first_keys: Mapping[str, int]
    ) -> None:
        """Writes a checkpoint, with the episode log from each table's first key on. The one before it stays."""
        self.check_newest()
        folder, before = self.folder, self.checkpoint
        name = f"{next(self._checkpoint_numbers):06d}"
        place = self.path / "checkpoints" / name
        self.progress.seconds = self.seconds

        segments = [Segment(table=table, last_key=key, file=File.of(folder, path)) for table, key, path in logs]
        metrics = [File.written(folder, self.path / "metrics" / f"{name}.parquet", to_parquet(self._unsaved_metrics))]
        if before:
            segments = [*before.episodes, *segments]
            metrics = [*before.metrics, *metrics]
        checkpoint = Checkpoint(
            progress=self.progress.with_evaluations(self.progress.evaluations),
            arrays={
                key: File.written(folder, place / f"{key}.safetensors", checkpoints.serialise(groups))
                for key, groups in arrays.items()
            },
            episodes=[segment for segment in segments if segment.last_key >= first_keys[segment.table]],
            metrics=metrics,
        )
        self._manifest = checkpoints.commit(folder, place, checkpoint)
        self.checkpoint = checkpoint

        delete_replaced(folder, self.check_newest(), [checkpoint, before] if before else [checkpoint])
        self._write_events(self._unsaved_metrics)
        self._unsaved_metrics = []

    def check_newest(self) -> list[Location]:
        """Returns the run's attempts, unless the run is gone or a later attempt has taken it over."""
        self._check_there()
        attempts = self.folder.attempts()
        if self.path not in attempts:
            raise RunError(f"{self.path} has been deleted or moved")
        if attempts[-1] != self.path:
            raise TakenOver(f"another process has taken over {self.folder.path}")
        return attempts

    def _check_there(self) -> None:
        if not is_file(self.folder.path / CONFIG):
            raise RunError(f"{self.folder.path} has been deleted or moved, or has lost its {CONFIG}")
        if self._token and not is_file(token_file(self.path, self._token)):
            raise TakenOver(f"{self.path} has been deleted or moved, or is now another process's")

    def _status(self, state: State, progress: Progress, abridged: bool) -> Status:
        return Status(
            state=state,
            target_steps=self._target_steps,
            resumed_from_steps=self._resumed_from_steps,
            progress=progress,
            abridged=abridged,
        )

    def _write_running(self) -> None:
        self._status_written = time.monotonic()
        write(self.path / STATUS, self.running_status().model_dump_json().encode(), durable=False, inside=self.path)

    def _write_events(self, rows: Sequence[Metric]) -> None:
        """An attempt's event file begins with the rows of the attempts before it."""
        self._rows_for_events += rows
        try:
            files = [file for file in self._metrics_for_events if file.intact(self.folder)]
            earlier = read_rows(self.folder.path / file.path for file in files)
            new, self._metrics_for_events, self._rows_for_events = [*earlier, *self._rows_for_events], [], []
            if new:
                self._events.add(new)
        except OSError as error:  # they are only a copy of the metrics
            warn(f"TensorBoard's copy of the metrics could not be written: {error}")


def _machine() -> dict[str, object]:
    """What floating-point results depend on."""
    info = Path("/proc/cpuinfo").read_text().splitlines() if Path("/proc/cpuinfo").exists() else []
    names = [line.partition(":")[2].strip() for line in info if line.startswith("model name")]
    return {
        "system": platform.platform(),
        "cpu": names[0] if names else platform.processor(),
        "cpu_features": np.show_config("dicts")["SIMD Extensions"].get("found", []),
        "blas_kernels": blas_kernels(),
        "cores": cores(),
        "versions": _versions(),
    }


@cache
def _versions() -> dict[str, str]:
    """Those of Python and the libraries, which are slow to look up."""
    libraries = {name: found.version for name in _PACKAGES for found in distributions(name=name)}
    return {"python": platform.python_version()} | libraries
