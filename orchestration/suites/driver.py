"""The worker that runs the loops of one launch, so that a run which crashes or hangs takes no other with it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from ...learners.population import Population
from ...runs.attempt import Attempt
from ...runs.folder import RunFolder
from ...runs.progress import Status
from ..attempts import attempted, carry_out
from ..crew import Together, hire
from ..experiment import Experiment
from ..placement import Placement, ThreadPlacement


@dataclass(frozen=True)
class Order:
    """One attempt to make."""

    experiment: Experiment
    folder: RunFolder
    number: int
    locked: bool
    collectors: int
    shards: int
    placement: Callable[[], Placement]
    suite: str | None  # the label of its Ray metrics, if it is on Ray


@dataclass
class Report:
    status: Status | None = None
    saved_steps: int = 0
    ended: bool = False
    error: str | None = None


class Driver:
    def __init__(self, orders: Sequence[Order]) -> None:
        self._stop = threading.Event()
        self._reports = [Report() for _ in orders]
        first, slots = orders[0].experiment, [order.experiment.settings.population_slot for order in orders]
        size = first.settings.population_size
        populations = {name: Population(size, slots) for name in first.method.learners if size > 1}
        for order, report in zip(orders, self._reports, strict=True):
            threading.Thread(target=self._drive, args=[order, report, populations], daemon=True).start()

    def poll(self, stop: bool) -> list[Report]:
        if stop:
            self._stop.set()
        return self._reports

    def _drive(self, order: Order, report: Report, populations: Mapping[str, Population]) -> None:
        experiment, s = order.experiment, order.experiment.settings
        try:
            with (
                closing(ThreadPlacement(s.timeout_seconds)) as threads,
                closing(order.placement()) as placement,
                attempted(experiment, order.folder, order.number, order.locked, time.monotonic()) as attempt,
            ):
                _copy(attempt, report)
                together = Together(threads, populations) if populations else None
                crew = hire(placement, experiment, order.collectors, order.shards, attempt.path, together)
                carry_out(experiment, crew, attempt, partial(_copy, attempt, report), self._stop.is_set, order.suite)
        except Exception as error:
            report.error = str(error) or repr(error)
        finally:
            for population in populations.values():
                population.leave(s.population_slot)
            report.ended = True


def _copy(attempt: Attempt, report: Report) -> None:
    report.status, report.saved_steps = attempt.status.model_copy(deep=True), attempt.saved_steps
