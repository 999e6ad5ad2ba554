"""The worker that makes attempts, so that one which crashes or hangs does not take the command with it."""

from __future__ import annotations

import threading
from collections.abc import Mapping, Sequence

from ..learners.population import Population
from ..runs.errors import RunError
from .attempts import Order, Report, carry_out
from .placement import WorkerLost

DRIVER = "driver"


class Driver:
    """Several orders are the seeds of a population."""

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

    def _stopping(self) -> bool:
        return self._stop.is_set()

    def _drive(self, order: Order, report: Report, populations: Mapping[str, Population]) -> None:
        try:
            carry_out(order, report.update, self._stopping, populations)
        except Exception as error:
            report.error = (WorkerLost if isinstance(error, WorkerLost) else RunError)(str(error) or repr(error))
        finally:
            for population in populations.values():
                population.leave(order.experiment.settings.population_slot)
            report.ended = True
