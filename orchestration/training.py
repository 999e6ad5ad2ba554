"""`train`: claim a run folder, start the workers, and make attempts until the run ends."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..runs import checkpoints
from ..runs.errors import InputError, RunError, several
from ..runs.folder import RunFolder
from ..runs.progress import State, Status, close_attempt, stored_status
from ..runs.stores import Where, absolute, locate
from .attempts import TRIES, Order, Place, Report, carry_out
from .boards import Lease, plain_board
from .cluster import Cluster
from .display import Display, console
from .experiment import Experiment, plan
from .joining import check_lasting, chosen_address, in_ray_job, joined
from .limits import checked_workers
from .local_ray import has_ray
from .machine import check_machine
from .needs import collectors_for, cores, crew_needs
from .overrides import Pairs, as_pairs, given
from .own_ray import carry_out_apart
from .placement import WorkerLost
from .places import on_actors, on_threads
from .reservation import Reservation, TooLarge
from .run import Run
from .signals import stop_requests


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal. The same call resumes it."""


def train(
    method: str,
    task: str,
    *,
    out: Where | None = None,
    config: str | PathLike[str] | None = None,
    settings: Pairs = (),
    collectors: int | None = None,
    shards: int = 1,
    in_process: bool = False,
    address: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> Run:
    """Train a method on a task, or resume or extend the run in `out`.

    Settings come from the TOML file `config`, and over those from `settings`, which takes dotted keys, and
    from keywords, such as `seed=1`, `steps="2M"`, `preset="paper"` or `low={"batch": 256}`. How many
    `collectors` and `shards` there are, and whether they run `in_process`, on a local Ray or on the cluster at
    `address`, never changes the result.

    Raises `InputError` before anything is written, `RunError` if training fails, and `Interrupted` on Ctrl-C.
    """
    began = time.monotonic()
    overrides = given(config, as_pairs(settings, keys))
    address = chosen_address(address, in_process)
    collectors, shards = checked_workers(collectors, shards)

    def fits(experiment: Experiment) -> None:
        if not address:
            needs = crew_needs(experiment, collectors or collectors_for(experiment, cores()), shards)
            check_machine(needs, processes=not in_process)

    experiment = plan(method, task, overrides, fits)
    if in_ray_job():
        check_lasting(out)
    folder = RunFolder(absolute(locate(out or Path("results", experiment.name()))))
    check_same(folder, experiment)
    with ExitStack() as stack:
        name, say = folder.path.name, console(progress).print
        cluster = stack.enter_context(joined(address, name, folder.path, say)) if address else None
        if cluster:
            cluster.check_fits([(name, crew_needs(experiment, 1, shards))])
        if not (lease := stack.enter_context(plain_board(folder.path)).claim(folder)):
            raise InputError(f"another process is training {folder.path}; stop it, or choose another --out")
        stack.callback(lease.release)
        if stored := check_same(folder, experiment):  # again, in case another process came first
            experiment = experiment.as_stored(stored)
            if _is_done(folder, stored, experiment.settings.steps):
                return Run(folder, experiment)
        else:
            folder.create(experiment.config())
        display = stack.enter_context(Display(experiment, folder.path, progress))
        _Training(experiment, folder, display, collectors, shards, in_process, cluster).run(lease, began)
    return Run(folder, experiment)


def _is_done(folder: RunFolder, stored: dict[str, Any], steps: int) -> bool:
    """If the last checkpoint has been damaged since, its stretch is trained again."""
    if not stored_status(folder, stored).reached(steps):
        return False
    checkpoint = checkpoints.latest(folder, episodes=False)
    return not checkpoint or checkpoint.progress.main_steps >= steps


def check_same(folder: RunFolder, experiment: Experiment, **own: Any) -> dict[str, Any] | None:
    stored = folder.config()
    if stored and (differing := experiment.differences(stored, **own)):
        raise InputError(f"{folder.path} holds another experiment: {'; '.join(differing)}. Choose another --out")
    return stored


@dataclass(frozen=True)
class _Training:
    experiment: Experiment
    folder: RunFolder
    display: Display
    collectors: int | None
    shards: int
    in_process: bool
    cluster: Cluster | None

    def run(self, lease: Lease, began: float) -> None:
        losses: list[int] = []  # the steps that were saved at each
        while True:
            number, report = lease.number + len(losses), Report()
            try:
                self._attempt(number, lease.locked, began, report)
            except KeyboardInterrupt:
                if self._status().state in ("running", "waiting"):
                    self._close(number, "interrupted")
            except TooLarge as error:
                self._close(number, "failed", str(error))
                raise
            except Exception as error:
                if not report.status:
                    raise
                losses.append(report.saved_steps)
                lost = isinstance(error, WorkerLost)
                if lost and losses.count(losses[-1]) < TRIES:
                    self.display.say(f"{error} Going on from the last checkpoint.")
                    began = time.monotonic()
                    continue
                lines = [f"workers were lost {TRIES} times in a row. The last: {error}" if lost else str(error)]
                self._close(number, "failed", lines[0])
                if report.saved_steps:
                    lines.append(f"The checkpoint at {report.saved_steps:,} steps is kept in {self.folder.path}.")
                if (details := self.folder.attempt(number) / "error.txt").exists():
                    lines.append(f"Details: {details}")
                raise RunError("\n".join(lines)) from error
            if report.status and self._status().reached(self.experiment.settings.steps):
                return
            saved = f"{report.saved_steps:,} steps" if report.status else "the run"
            raise Interrupted(f"Stopped, with {saved} saved in {self.folder.path}.")

    def _status(self) -> Status:
        return stored_status(self.folder, self.folder.stored())

    def _close(self, number: int, state: State, cause: str | None = None) -> None:
        """The attempt may have been killed, or never have begun. A folder that is full or gone stays as it is."""
        with suppress(OSError, InputError):
            close_attempt(self.folder, number, self._status(), state, cause)

    def _attempt(self, number: int, locked: bool, began: float, report: Report) -> None:
        def tell(status: Status, saved_steps: int) -> None:
            (self.display.update if report.status else self.display.begin)(status)
            report.update(status, saved_steps)

        with self._room() as (place, collectors), stop_requests(self.display.say) as stop:
            suite = None if self.in_process else self.folder.path.name
            order = Order(self.experiment, self.folder, number, locked, began, collectors, self.shards, place, suite)
            if self.in_process or has_ray():
                carry_out(order, tell, stop, {})
            else:
                carry_out_apart(order, tell, stop, self.display.say)

    @contextmanager
    def _room(self) -> Iterator[tuple[Place, int]]:
        """Where the workers go, and the number of collectors."""
        name, experiment = self.folder.path.name, self.experiment
        cpus = int(self.cluster.size.cpus) if self.cluster else cores()
        collectors = self.collectors or collectors_for(experiment, cpus)
        if not self.cluster:
            place = partial(on_threads, experiment) if self.in_process else partial(on_actors, experiment, name)
            yield place, collectors
            return
        needs, timeout = partial(crew_needs, experiment, shards=self.shards), experiment.settings.timeout_seconds
        with closing(Reservation(self.cluster, name, needs, collectors, timeout)) as room:
            self.display.say(f"Waiting for room on the cluster for {several(room.collectors, 'collector')}.")
            while not room.ready():
                time.sleep(0.1)
            yield partial(on_actors, experiment, name, room.group, room.needs), room.collectors
