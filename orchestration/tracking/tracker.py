"""The command's side of Weights & Biases. The library runs in a child process, where it can fail or hang unnoticed."""

import os
import pickle
import re
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from queue import SimpleQueue

from echelon.core.errors import InputError, warn
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.naming import configuration_name
from echelon.orchestration.placement.host import worker_environment
from echelon.orchestration.tracking import uploader
from echelon.orchestration.tracking.uploader import Update
from echelon.runs.folder import RunFolder
from echelon.runs.metrics import Metric

_NAME = r"[^/\\#?%:,]{1,128}"  # as W&B allows it


def check_project(project: str | None) -> None:
    """Raises `InputError` if W&B is asked for, and is not installed or cannot have such a project."""
    if project is None:
        return
    if not re.fullmatch(f"({_NAME}/)?{_NAME}", project):
        raise InputError(f'wandb takes a PROJECT or ENTITY/PROJECT, without any of \\ # ? % : , and not "{project}"')
    if not find_spec("wandb"):
        raise InputError("Weights & Biases is not installed; run pip install 'echelon-rl[wandb]'")


class Tracker:
    """Passes runs' metrics on to a W&B project. Only `close` ever waits."""

    def __init__(self, project: str, shown: bool) -> None:
        quiet = {} if shown else {"WANDB_SILENT": "true"}
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {uploader.__name__} import serve; serve({project!r})"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            env=os.environ | worker_environment() | quiet,
            start_new_session=True,  # after Ctrl-C it still has the last rows to send
        )
        self._groups: dict[int, str] = {}  # by the id of a configuration
        self._updates: SimpleQueue[Update | None] = SimpleQueue()
        threading.Thread(target=self._feed, daemon=True).start()

    def log(self, folder: RunFolder, configuration: Experiment, rows: Sequence[Metric]) -> None:
        """Sends a run's new rows. Before the first, W&B gets the stored ones that it lacks."""
        self._put(Update(folder, self._group(configuration), rows))

    def end(self, folder: RunFolder, configuration: Experiment, failed: bool = False) -> None:
        """Marks a run as ended. One that was not trained here gets the stored rows that W&B lacks."""
        self._put(Update(folder, self._group(configuration), ended=True, failed=failed))

    def close(self) -> None:
        """Gives W&B a limited time for what is left."""
        self._updates.put(None)
        with suppress(subprocess.TimeoutExpired, KeyboardInterrupt):
            self._process.wait(uploader.CLOSING_SECONDS)
        self._process.kill()
        if self._process.wait():
            warn(
                "W&B did not finish, and may lack some metrics. The run folders have them all. The same command "
                "sends those that W&B was never given, and `wandb sync` those that it has kept on this machine."
            )

    def _group(self, configuration: Experiment) -> str:
        if id(configuration) not in self._groups:
            self._groups[id(configuration)] = configuration_name(configuration)
        return self._groups[id(configuration)]

    def _put(self, update: Update) -> None:
        if self._process.poll() is None:
            self._updates.put(update)

    def _feed(self) -> None:
        assert self._process.stdin
        with suppress(OSError), self._process.stdin as pipe:
            for update in iter(self._updates.get, None):
                pickle.dump(update, pipe)
                pipe.flush()


@contextmanager
def tracking(project: str | None, shown: bool) -> Iterator[Tracker | None]:
    """Gives a tracker for the block, or None if no project is asked for."""
    if project is None:
        yield None
        return
    tracker = Tracker(project, shown)
    try:
        yield tracker
    finally:
        tracker.close()
