"""Starting a suite's launches as there is room, and deciding what follows each attempt."""

from __future__ import annotations

import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

from ...runs.errors import RunError
from ...runs.folder import RunFolder
from ...runs.progress import State, Status, clock, close_attempt, stored_status
from ...runs.stores import Location
from ..attempts import TRIES
from ..boards import Board
from .driver import Report
from .flight import Claim, Flight
from .planned import Launch, PlannedRun
from .sites import Room, Site

_TICK_SECONDS = 0.05
_AGAIN_SECONDS = 0.5  # between looks at the runs that another job has
_LINE_SECONDS = 60


class Scheduler:
    def __init__(
        self, name: str, launches: Sequence[Launch], out: Location, board: Board, say: Callable[[str], None]
    ) -> None:
        self._name, self._out, self._board, self._say = name, out, board, say
        self.unfinished = {run.name for launch in launches for run in launch.runs}
        self._total = len(self.unfinished)
        self._waiting = deque(launches)
        self._elsewhere: list[Launch] = []
        self._asked: list[tuple[Launch, Room]] = []
        self._flights: list[Flight] = []
        self._failures: Counter[tuple[str, int]] = Counter()  # by run, and the steps that it had saved
        self._taken_over: set[str] = set()

    def run(self, site: Site, stop: Callable[[], bool], check: Callable[[], None]) -> None:
        """Until every run is done or has failed, or `stop` says so. It can be called again after an error."""
        looked = spoke = time.monotonic()
        try:
            while self._flights or (self.unfinished and not stop()):
                check()
                for flight in [flight for flight in self._flights if flight.ended(stop())]:
                    self._land(flight)
                if not stop():
                    if time.monotonic() - looked > _AGAIN_SECONDS:
                        looked = time.monotonic()
                        self._waiting.extendleft(reversed(self._elsewhere))
                        self._elsewhere.clear()
                    self._ask(site)
                    self._start(site)
                if time.monotonic() - spoke > _LINE_SECONDS:
                    spoke = time.monotonic()
                    self._say(self._line())
                time.sleep(_TICK_SECONDS)
        finally:
            while self._asked:
                launch, room = self._asked.pop()
                self._waiting.appendleft(launch)
                room.close()
            while self._flights:
                self._land(self._flights[0])

    def _ask(self, site: Site) -> None:
        while self._waiting:
            launch = self._waiting.popleft()
            if not (runs := tuple(run for run in launch.runs if not self._is_done(run))):
                continue
            launch = replace(launch, runs=runs)
            if any(map(self._is_elsewhere, runs)):
                self._elsewhere.append(launch)
                if len(self._elsewhere) % 64 == 0:  # while a board is down, that is every run
                    return
            elif room := site.ask(launch, len(self.unfinished), len(self._asked)):
                self._asked.append((launch, room))
            else:
                self._waiting.appendleft(launch)
                return

    def _start(self, site: Site) -> None:
        for launch, room in list(self._asked):
            if not room.ready():
                continue
            self._asked.remove((launch, room))
            with ExitStack() as undo:
                undo.callback(self._elsewhere.append, launch)
                undo.callback(room.close)
                claims = []
                for run in launch.runs:
                    if not (lease := self._board.claim(folder := self._folder(run))):
                        break
                    undo.callback(lease.release)
                    if self._is_done(run):  # by the job that held it until now
                        break
                    claims.append(Claim(run, folder, lease))
                else:
                    self._flights.append(Flight(launch, room, claims, self._name if site.on_ray else None))
                    self._say(f"{launch.name}: started")
                    undo.pop_all()

    def _land(self, flight: Flight) -> None:
        self._flights.remove(flight)
        with ExitStack() as held:
            for claim in flight.claims:
                held.callback(claim.lease.release)
            flight.close()
            flight.room.close()
            pairs = zip(flight.claims, flight.reports, strict=True)
            if again := tuple(claim.run for claim, report in pairs if self._goes_on(claim, report)):
                self._waiting.appendleft(replace(flight.launch, runs=again))

    def _goes_on(self, claim: Claim, report: Report) -> bool:
        """Record how an attempt ended, and tell whether the run needs another."""
        name, status = claim.run.name, self._status(claim.run)
        if claim.lease.lost or claim.folder.newest_attempt() > claim.lease.number:
            self._say(f"{name}: another job has taken it over")
            self._taken_over.add(name)
            return True
        if self._is_done(claim.run):
            self._say(f"{name}: done in {clock(status.progress.seconds)}, {_score(status)}. {self._line()}")
            return False
        state: State = "interrupted"
        if report.error:
            self._failures[name, report.saved_steps] += 1
            state = "failed" if self._failures[name, report.saved_steps] >= TRIES else "waiting"
            verdict = f"failed {TRIES} times" if state == "failed" else "goes on from its last checkpoint"
            self._say(f"{name}: {verdict}: {report.error}")
        if state == "failed":
            self.unfinished.discard(name)
        try:
            close_attempt(claim.folder, claim.lease.number, status, state, report.error)
        except OSError as error:
            raise RunError(f"cannot write to {claim.folder.path}: {error}") from error
        return state != "failed"

    def _is_done(self, run: PlannedRun) -> bool:
        if self._status(run).reached(run.configuration.settings.steps):
            self.unfinished.discard(run.name)
        return run.name not in self.unfinished

    def _is_elsewhere(self, run: PlannedRun) -> bool:
        """A job that took a run over may use another board, so its status is asked too."""
        lost = run.name in self._taken_over and self._status(run).state == "running"
        return lost or self._board.taken(self._folder(run))

    def _status(self, run: PlannedRun) -> Status:
        folder = self._folder(run)
        if not (config := folder.config()):
            raise RunError(f"{folder.path} has been deleted")
        return stored_status(folder, config)

    def _folder(self, run: PlannedRun) -> RunFolder:
        return RunFolder(self._out / run.name)

    def _line(self) -> str:
        running = sum(len(flight.claims) for flight in self._flights)
        return f"Ended: {self._total - len(self.unfinished):,} of {self._total:,}. Running: {running:,}."


def _score(status: Status) -> str:
    summary = status.summary()
    return ", ".join(f"{key} {summary[key]:,.2f}" for key in ("success", "return") if summary[key] is not None)
