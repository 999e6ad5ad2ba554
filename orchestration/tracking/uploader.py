"""The program that hands runs' metrics to Weights & Biases. It reads pickled `Update`s from its standard input."""

import os
import pickle
import sys
import threading
import time
import uuid
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from queue import SimpleQueue
from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from echelon.core.errors import described, warn
from echelon.core.settings import flatten
from echelon.core.storage import read_if_there, write
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint
from echelon.runs.folder import RunFolder
from echelon.runs.metrics import Metric, read_rows

if TYPE_CHECKING:
    import wandb

CLOSING_SECONDS = 30  # that W&B gets for what is left, after the last update
RECORD = "wandb.json"
_X_AXIS = "steps"
_MOST_FINISHING = 32


@dataclass(frozen=True)
class Update:
    """News of one run."""

    folder: RunFolder
    group: str  # the name of its configuration, which its seeds share
    rows: Sequence[Metric] = ()
    ended: bool = False
    failed: bool = False


class _Record(BaseModel):
    """What a run's folder keeps of its W&B run, so that a resume goes on with it and sends no row twice."""

    id: str = Field(pattern=r"^\w+$")
    project: str
    sent: dict[str, int] = {}  # by metric, the steps of the newest row that W&B has been given


class _Upload:
    """One run's copy in W&B. It is opened at the first row that W&B lacks."""

    def __init__(self, project: str, folder: RunFolder, group: str) -> None:
        self._folder = folder
        self._group = group
        self._record = _read_record(folder, project)
        self._run: wandb.Run | None = None

    def send_stored(self) -> None:
        checkpoint = checkpoints.latest(self._folder, Checkpoint.files_to_read)
        if checkpoint:
            self.send(read_rows(self._folder.path / file.path for file in checkpoint.metrics))

    def send(self, rows: Iterable[Metric]) -> None:
        """Leaves out the rows that W&B has, such as those of work that a crash undid and that is done again."""
        sent = self._record.sent
        new = [row for row in rows if row.steps > sent.get(row.name, -1)]
        if not new:
            return
        if self._run is None:
            self._run = self._open()
        if self._run.disabled:
            return
        for steps, together in groupby(new, lambda row: row.steps):
            self._run.log({_X_AXIS: steps, **{row.name: row.value for row in together}})
        sent.update((row.name, row.steps) for row in new)
        record = self._record.model_dump_json().encode()
        write(self._folder.path / RECORD, record, durable=False, inside=self._folder.path)

    def finish(self, failed: bool) -> None:
        if self._run:
            self._run.finish(exit_code=int(failed))

    def _open(self) -> wandb.Run:
        import wandb

        config = self._folder.stored()
        entity, _, project = self._record.project.rpartition("/")
        run = wandb.init(
            entity=entity or None,
            project=project,
            id=self._record.id,
            resume="allow",
            reinit="create_new",  # a suite has several runs at once
            name=self._folder.path.name,
            group=self._group,
            config={"method": config["method"], "task": config["task"], **dict(flatten(config["settings"]))},
            # The output, command line and load of this process say nothing of the run.
            settings=wandb.Settings(console="off", x_disable_meta=True, x_disable_stats=True),
        )
        run.define_metric("*", step_metric=_X_AXIS)
        return run


def _read_record(folder: RunFolder, project: str) -> _Record:
    with suppress(ValueError):  # it is missing or damaged
        record = _Record.model_validate_json(read_if_there(folder.path / RECORD) or b"")
        if record.project == project:
            return record
    return _Record(id=uuid.uuid4().hex, project=project)


class _Uploader:
    """Keeps each run's trouble with W&B from the others."""

    def __init__(self, project: str) -> None:
        self._project = project
        self._uploads: dict[str, _Upload] = {}  # by the run's path
        self._given_up: set[str] = set()
        self._finishers = ThreadPoolExecutor(_MOST_FINISHING)  # each takes seconds, which other runs do not wait for
        self._finishing: dict[str, Future[None]] = {}

    def take(self, update: Update) -> None:
        path = str(update.folder.path)
        if path in self._given_up:
            return
        try:
            self._upload(path, update)
        except Exception as error:
            self._given_up.add(path)
            warn(f"W&B failed for {path}: {described(error)}. Training goes on, and the same command sends the rest.")

    def finish(self) -> None:
        for upload in self._uploads.values():
            self._finishers.submit(upload.finish, failed=True)
        self._finishers.shutdown()

    def _upload(self, path: str, update: Update) -> None:
        if earlier_attempt := self._finishing.pop(path, None):
            earlier_attempt.result()
        if path not in self._uploads:
            self._uploads[path] = _Upload(self._project, update.folder, update.group)
            self._uploads[path].send_stored()
        self._uploads[path].send(update.rows)
        if update.ended:
            self._finishing[path] = self._finishers.submit(self._uploads.pop(path).finish, update.failed)


def serve(project: str) -> None:
    """Uploads until its input ends, which it also does if the command is killed."""
    updates: SimpleQueue[Update | None] = SimpleQueue()
    threading.Thread(target=_read_updates, args=[updates], daemon=True).start()
    uploader = _Uploader(project)
    for update in iter(updates.get, None):
        uploader.take(update)
    uploader.finish()


def _read_updates(updates: SimpleQueue[Update | None]) -> None:
    """Reads on a thread of its own, so that this process ends in time even if W&B hangs."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            updates.put(pickle.load(sys.stdin.buffer))
    updates.put(None)
    time.sleep(CLOSING_SECONDS)
    os._exit(1)
