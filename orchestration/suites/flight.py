"""A launch under way: its leases, its driver, and the driver's newest reports."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from ...runs.errors import RunError
from ...runs.folder import RunFolder
from ..attempts import Order, Report
from ..boards import Lease
from ..driver import DRIVER, Driver
from ..placement import overdue
from .planned import Launch, PlannedRun
from .sites import Room

_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Claim:
    run: PlannedRun
    folder: RunFolder
    lease: Lease


class Flight:
    def __init__(self, launch: Launch, room: Room, claims: Sequence[Claim], suite: str | None) -> None:
        self.launch, self.room, self.claims = launch, room, claims
        self.reports = [Report() for _ in claims]
        s = launch.configuration.settings
        self._timeout, self._open = s.timeout_seconds, ExitStack()
        orders = [
            Order(
                claim.run.configuration.with_settings(**claim.run.own).as_stored(claim.folder.stored()),
                claim.folder,
                claim.lease.number,
                claim.lease.locked,
                None,
                room.collectors,
                launch.shards,
                room.for_workers(claim.run),
                suite,
            )
            for claim in claims
        ]
        needs_gpu = s.device == "cuda" and s.population_size > 1
        self._driver = self._open.enter_context(room.for_driver()).host(DRIVER, partial(Driver, orders), gpu=needs_gpu)
        self._ask(stop=False)

    def ended(self, stop: bool) -> bool:
        """Take in the driver's answer, if there is one, and ask again."""
        waited = time.monotonic() - self._asked
        try:
            if any(claim.lease.lost for claim in self.claims):
                raise RunError("its lease has gone to another job")
            if waited < _POLL_SECONDS:
                return False
            if self._answer.done():
                self.reports = self._answer.result()
                self._ask(stop)
            elif waited > self._timeout:
                raise overdue(DRIVER, self._timeout)
        except RunError as error:
            for report in self.reports:
                if not report.ended:
                    report.ended, report.error = True, error
        for claim, report in zip(self.claims, self.reports, strict=True):
            claim.lease.progress = report.status.summary() if report.status and not report.ended else None
        return all(report.ended for report in self.reports)

    def close(self) -> None:
        self._open.close()

    def _ask(self, stop: bool) -> None:
        self._answer, self._asked = self._driver.call("poll", stop), time.monotonic()
