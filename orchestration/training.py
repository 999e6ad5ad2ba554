"""`train`: claim a run folder, start the workers, and make attempts until the run ends."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from ..runs.attempt import Attempt
from ..runs.errors import InputError, RunError, several
from ..runs.folder import RunFolder
from ..runs.progress import stored_status
from ..runs.stores import Where, absolute, locate
from .attempts import TRIES, attempted, carry_out
from .boards import Lease, plain_board
from .cluster import Cluster, Reservation, check_lasting, chosen_address, in_ray_job, joined
from .crew import cores, hire
from .display import Display, console
from .experiment import Experiment, plan
from .limits import check_workers
from .local_ray import local_ray
from .needs import collectors_for, crew_needs
from .overrides import given
from .placement import Placement, ThreadPlacement, WorkerLost
from .run import Run
from .signals import stop_requests

Pairs = Mapping[str, Any] | Sequence[tuple[str, Any]]


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal. The same call resumes it."""


def as_pairs(settings: Pairs, keys: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [*(settings.items() if isinstance(settings, Mapping) else settings), *keys.items()]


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
    experiment = plan(method, task, overrides, here=not address)
    if in_ray_job():
        check_lasting(out)
    check_workers(collectors, shards, processes=not (in_process or address))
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
            if stored_status(folder, stored).reached(experiment.settings.steps):
                return Run(folder, experiment)
        else:
            folder.create(experiment.config())
        display = stack.enter_context(Display(experiment, folder.path, progress))
        _Training(experiment, folder, display, collectors, shards, in_process, cluster).run(lease, began)
    return Run(folder, experiment)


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
            attempt = None
            try:
                with attempted(
                    self.experiment, self.folder, lease.number + len(losses), lease.locked, began
                ) as attempt:
                    self._carry_out(attempt)
            except KeyboardInterrupt:
                pass
            except Exception as error:
                if not attempt:
                    raise
                losses.append(attempt.saved_steps)
                lost = isinstance(error, WorkerLost)
                if lost and losses.count(losses[-1]) < TRIES:
                    self.display.say(f"{error} Going on from the last checkpoint.")
                    began = time.monotonic()
                    continue
                cause = f"workers were lost {TRIES} times in a row. The last: {error}" if lost else error
                details = attempt.path / "error.txt"
                raise RunError(f"{cause}\nThe last checkpoint is kept. Details: {details}") from error
            if attempt and attempt.status.state == "done":
                return
            saved = f"{attempt.saved_steps:,} steps" if attempt else "the run"
            raise Interrupted(f"Stopped, with {saved} saved in {self.folder.path}.")

    def _carry_out(self, attempt: Attempt) -> None:
        with self._placement() as (placement, collectors), stop_requests(self.display.say) as stop:
            self.display.begin(attempt.status)
            crew = hire(placement, self.experiment, collectors, self.shards, attempt.path)
            suite = None if self.in_process else self.folder.path.name
            carry_out(self.experiment, crew, attempt, partial(self.display.update, attempt.status), stop, suite)

    @contextmanager
    def _placement(self) -> Iterator[tuple[Placement, int]]:
        """With the number of collectors. Each attempt has a local Ray of its own, since a part of Ray may be lost."""
        name, timeout = self.folder.path.name, self.experiment.settings.timeout_seconds
        cpus = int(self.cluster.size.cpus) if self.cluster else cores()
        collectors = self.collectors or collectors_for(self.experiment, cpus)
        if self.in_process:
            with closing(ThreadPlacement(timeout)) as threads:
                yield threads, collectors
            return
        with ExitStack() as stack:
            local = None if self.cluster else stack.enter_context(local_ray(name))
            import ray

            from .ray_placement import RayPlacement

            self.experiment.recipe.ship_by_value(ray.cloudpickle)
            if self.cluster:
                needs = partial(crew_needs, self.experiment, shards=self.shards)
                room = stack.enter_context(closing(Reservation(self.cluster, name, needs, collectors, timeout)))
                self.display.say(f"Waiting for room on the cluster for {several(room.collectors, 'collector')}.")
                while not room.ready():
                    time.sleep(0.1)
                actors, collectors = RayPlacement(name, timeout, room.group, room.needs), room.collectors
            else:
                actors = RayPlacement(name, timeout)
            if local:
                local.announce(self.display.say)
            with nullcontext() if local and local.ours else closing(actors):  # our own Ray takes its actors with it
                yield actors, collectors
