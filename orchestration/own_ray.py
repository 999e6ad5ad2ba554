"""An attempt on a local Ray of its own, driven from a child process.

Ray ends or stalls the process that drives it when its raylet is lost. So that process is not the user's.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from ..runs.progress import Status
from .attempts import Order, Report
from .boards import repeating
from .driver import DRIVER, Driver
from .local_ray import local_ray
from .placement import Placement, WorkerLost
from .places import in_children

_POLL_SECONDS = 0.1
_SUSPENDED_SECONDS = 2  # without a question from the command, as after Ctrl-Z. The run then waits for it


def carry_out_apart(
    order: Order, tell: Callable[[Status, int], None], stop: Callable[[], bool], say: Callable[[str], None]
) -> None:
    """As `carry_out`, with a Ray running round the order's placement."""
    with in_children(order.experiment) as placement:
        driver, report = placement.host(DRIVER, partial(_RayDriver, order)), Report()
        while not report.ended:
            time.sleep(_POLL_SECONDS)
            before, (said, report) = report, driver.call("news", stop()).result()
            for line in said:
                say(line)
            if report.status and (report.status, report.saved_steps) != (before.status, before.saved_steps):
                tell(report.status, report.saved_steps)
    if report.error:
        raise report.error


class _RayDriver(Driver):
    def __init__(self, order: Order) -> None:
        self._order, self._asked = order, time.monotonic()
        self._said: list[str] = []
        self._lost: WorkerLost | None = None
        super().__init__([replace(order, place=self._place)])

    def news(self, stop: bool) -> tuple[list[str], Report]:
        self._asked = time.monotonic()
        if self._lost:
            raise self._lost
        return [self._said.pop(0) for _ in range(len(self._said))], replace(self.poll(stop)[0])

    def _stopping(self) -> bool:
        while time.monotonic() - self._asked > _SUSPENDED_SECONDS:
            time.sleep(_POLL_SECONDS)
        return super()._stopping()

    @contextmanager
    def _place(self) -> Iterator[Placement]:
        with (
            local_ray(self._order.folder.path.name, self._said.append),
            repeating(self._check, 1),
            self._order.place() as placement,
        ):
            yield placement

    def _check(self) -> None:
        from .ray_placement import check_ray

        try:
            check_ray()
        except WorkerLost as error:
            self._lost = error
