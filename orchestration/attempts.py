"""One attempt at a run, from its last checkpoint on, wherever its workers are placed."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass

from ..learners.population import Population
from ..runs.attempt import Attempt
from ..runs.errors import RunError
from ..runs.folder import RunFolder
from ..runs.progress import Progress, Status
from .crew import Together, dismissing, hire
from .experiment import Experiment
from .loop import Loop
from .placement import Placement
from .places import on_threads

TRIES = 3  # with no new checkpoint in between, before a run has failed
Place = Callable[[], AbstractContextManager[Placement]]  # called where the attempt is made


@dataclass(frozen=True)
class Order:
    """One attempt to make."""

    experiment: Experiment
    folder: RunFolder
    number: int
    locked: bool
    began: float | None  # by time.monotonic, if its clock is running already
    collectors: int
    shards: int
    place: Place
    suite: str | None  # the label of its Ray metrics, if it is on Ray


@dataclass
class Report:
    """How far an attempt has come. It has no status until the attempt has begun."""

    status: Status | None = None
    saved_steps: int = 0
    ended: bool = False
    error: RunError | None = None

    def update(self, status: Status, saved_steps: int) -> None:
        final = {id(each): each for each in status.progress.evaluations}  # these never change, and can be many
        self.status, self.saved_steps = deepcopy(status, final), saved_steps


def carry_out(
    order: Order, tell: Callable[[Status, int], None], stop: Callable[[], bool], populations: Mapping[str, Population]
) -> None:
    """Train until the run is done or `stop` says so. `tell` gets the status and the saved steps as they change."""
    experiment = order.experiment
    with _attempted(order) as attempt, ExitStack() as stack:
        watchers: list[Callable[[], None]] = [lambda: tell(attempt.status, attempt.saved_steps)]

        def show() -> None:
            for watch in watchers:
                watch()

        def on_round() -> None:
            attempt.report_round()
            show()

        show()
        stack.callback(show)
        placement, together = stack.enter_context(order.place()), None
        if populations:
            together = Together(stack.enter_context(on_threads(experiment)), populations)
        crew = hire(placement, experiment, order.collectors, order.shards, attempt.path, together)
        stack.enter_context(dismissing([*crew.collectors, *crew.evaluators]))
        if order.suite is not None:
            from .monitor import monitored

            watchers.append(stack.enter_context(monitored(order.suite, attempt)))
        attempt.report("done" if Loop(experiment, crew, attempt).run(on_round, stop) else "interrupted")


@contextmanager
def _attempted(order: Order) -> Iterator[Attempt]:
    """Records whatever error ends the block."""
    experiment = order.experiment
    fresh = Progress(agents=experiment.config()["agents"], steps=dict.fromkeys(experiment.method.tables, 0))
    began = order.began or time.monotonic()
    attempt = Attempt(order.folder, order.number, order.locked, fresh, experiment.settings.steps, began)
    try:
        yield attempt
    except KeyboardInterrupt:
        if attempt.status.state != "done":
            attempt.report("interrupted")
        raise
    except Exception as error:
        with suppress(OSError):  # the disk may be the cause
            if attempt.status.state != "done":
                attempt.report("failed", error)
        raise
