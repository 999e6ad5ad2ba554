"""One attempt at a run, from its last checkpoint on, wherever its workers are placed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field

from echelon.core.errors import RunError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.training.loop import Loop
from echelon.orchestration.training.seed_batch import SeedBatch
from echelon.orchestration.training.workers import closing_environments, start_workers
from echelon.runs.attempt import Attempt
from echelon.runs.folder import RunFolder
from echelon.runs.progress import Evaluation, Progress
from echelon.runs.status import Status

Place = Callable[[], AbstractContextManager[Placement]]  # called in the process that makes the attempt


@dataclass(frozen=True)
class AttemptSpec:
    """All that a driver needs in order to make one attempt."""

    experiment: Experiment
    folder: RunFolder
    number: int
    collectors: int
    shards: int
    place: Place
    metrics_label: str | None  # the `suite` label of its Ray metrics, if it is on Ray
    began: float | None = None  # by this machine's time.monotonic, if its clock is running already
    token: str | None = None  # of its lease


@dataclass
class AttemptNews:
    """What has become of an attempt since its supervisor last asked."""

    status: Status | None = None  # None until the attempt has begun
    saved_steps: int = 0
    evaluations: list[Evaluation] = field(default_factory=list)  # only the new ones
    messages: list[str] = field(default_factory=list)  # for the user
    ended: bool = False
    error: RunError | None = None


def run_attempt(
    spec: AttemptSpec,
    tell: Callable[[AttemptNews], None],
    stop: Callable[[], bool],
    seeds: SeedBatch,
) -> None:
    """Trains until the run is done or `stop` says so. `tell` gets news at the start, each round and at the end."""
    experiment = spec.experiment
    with _recorded(spec) as attempt, ExitStack() as stack:
        if attempt.is_finished:
            attempt.end("done")
            return
        observers = [_NewsWriter(attempt, tell).write]
        observers[0]()
        stack.callback(observers[0])

        placement = stack.enter_context(spec.place())
        learner_placement = stack.enter_context(seeds.learner_placement(experiment, placement))
        workers = start_workers(
            experiment,
            attempt.path,
            placement,
            spec.collectors,
            spec.shards,
            learner_placement,
            seeds.slots(experiment),
        )
        stack.enter_context(closing_environments([*workers.collectors, *workers.evaluators]))
        if spec.metrics_label is not None:
            from echelon.orchestration.ray.metrics import monitored  # loads Ray

            observers.append(stack.enter_context(monitored(spec.metrics_label, attempt)))

        def end_round() -> None:
            attempt.end_round()
            for observer in observers:
                observer()

        finished = Loop(experiment, workers, attempt).run(end_round, stop)
        attempt.end("done" if finished else "interrupted")


class _NewsWriter:
    def __init__(self, attempt: Attempt, tell: Callable[[AttemptNews], None]) -> None:
        self._attempt = attempt
        self._tell = tell
        self._evaluations_told = len(attempt.progress.evaluations)

    def write(self) -> None:
        attempt = self._attempt
        new = attempt.progress.evaluations[self._evaluations_told :]
        self._evaluations_told += len(new)
        self._tell(AttemptNews(attempt.running_status(), attempt.saved_steps, new))


@contextmanager
def _recorded(spec: AttemptSpec) -> Iterator[Attempt]:
    """Begins the attempt, and records the error that ends the block, unless the run was done by then."""
    experiment = spec.experiment
    fresh = Progress(agents=experiment.config()["agents"], steps=dict.fromkeys(experiment.method.tables, 0))
    attempt = Attempt(
        spec.folder, spec.number, fresh, experiment.settings.steps, spec.began or time.monotonic(), spec.token
    )
    try:
        yield attempt
    except Exception as error:
        with suppress(OSError, RunError):  # the disk may be the cause, or the folder gone
            if attempt.ended_as != "done":
                attempt.end("failed", error)
        raise
