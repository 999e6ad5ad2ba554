"""Starting a suite's launches as there is room, and deciding what follows each attempt."""

from __future__ import annotations

import errno
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from statistics import fmean

from ...runs.errors import InputError, RunError
from ...runs.folder import RunFolder
from ...runs.progress import State, Status, clock, close_attempt, stored_status
from ...runs.stores import Location
from ..attempts import TRIES, Report
from ..boards import Board
from ..reservation import TooLarge
from .flight import Claim, Flight
from .planned import Launch, PlannedRun
from .sites import Room, Site

_TICK_SECONDS = 0.05
_AGAIN_SECONDS = 0.5  # between looks at the runs that are put off
_LOOKS = 64  # at waiting runs in one tick
_LINE_SECONDS = 60


class Scheduler:
    def __init__(
        self, name: str, launches: Sequence[Launch], out: Location, board: Board, say: Callable[[str], None]
    ) -> None:
        self._name, self._out, self._board, self._say = name, out, board, say
        self.unfinished = {run.name for launch in launches for run in launch.runs}
        self.failed: dict[str, str] = {}  # with the cause
        self._total = len(self.unfinished)
        self._waiting = deque(launches)
        self._put_off: list[Launch] = []  # another job has them, or their folders cannot be reached
        self._asked: list[tuple[Launch, Room]] = []
        self._flights: list[Flight] = []
        self._failures: Counter[tuple[str, int]] = Counter()  # by run, and the steps that it had saved
        self._unreachable: dict[str, float] = {}  # since when, by launch
        self._taken_over: set[str] = set()

    def run(self, site: Site, stop: Callable[[], bool], check: Callable[[], None]) -> None:
        """Until every run is done or has failed, or `stop` says so. It can be called again after an error."""
        looked = spoke = time.monotonic()
        trouble = None  # with the board or the cluster. The live runs are saved before it is raised
        try:
            while self._flights or (self.unfinished and not (trouble or stop())):
                check()
                for flight in [flight for flight in self._flights if flight.ended(bool(trouble) or stop())]:
                    self._land(flight)
                if time.monotonic() - looked > _AGAIN_SECONDS:
                    looked = time.monotonic()
                    self._waiting.extend(self._put_off)
                    self._put_off.clear()
                try:
                    if not (trouble or stop()):
                        self._ask(site)
                        for launch, room in list(self._asked):
                            self._start(launch, room, site)
                except RunError as error:
                    trouble = error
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
        if trouble:
            raise trouble

    def _ask(self, site: Site) -> None:
        for _ in range(_LOOKS):
            if not (self._waiting and site.has_room(self._waiting[0], len(self._asked))):
                return
            with self._apart(launch := self._waiting.popleft()):
                launch = replace(launch, runs=tuple(run for run in launch.runs if not self._is_done(run)))
                if any(map(self._is_elsewhere, launch.runs)):
                    self._put_off.append(launch)
                elif launch.runs:
                    self._asked.append((launch, site.ask(launch, len(self.unfinished))))

    def _start(self, launch: Launch, room: Room, site: Site) -> None:
        self._asked.remove((launch, room))
        with self._apart(launch), ExitStack() as undo:
            undo.callback(room.close)
            if not room.ready():
                self._asked.append((launch, room))
                undo.pop_all()
                return
            claims = []
            for run in launch.runs:
                if lease := self._board.claim(folder := self._folder(run)):
                    undo.callback(lease.release)
                if not lease or self._is_done(run):  # by the job that held it until now
                    self._put_off.append(launch)
                    return
                claims.append(Claim(run, folder, lease))
            resumed = any(claim.folder.newest_attempt() for claim in claims)
            self._flights.append(Flight(launch, room, claims, self._name if site.on_ray else None))
            undo.pop_all()
            self._unreachable.pop(launch.name, None)
            self._say(f"{launch.name}: {'resumed' if resumed else 'started'}")

    def _land(self, flight: Flight) -> None:
        self._flights.remove(flight)
        with self._apart(flight.launch), ExitStack() as held:
            for claim in flight.claims:
                held.callback(claim.lease.release)
            flight.close()
            flight.room.close()
            pairs = zip(flight.claims, flight.reports, strict=True)
            if again := tuple(claim.run for claim, report in pairs if self._goes_on(claim, report)):
                self._waiting.appendleft(replace(flight.launch, runs=again))

    @contextmanager
    def _apart(self, launch: Launch) -> Iterator[None]:
        """Keep one launch's trouble from the others. A store that does not answer gets `timeout_seconds`."""
        try:
            yield
        except (InputError, TooLarge, OSError) as error:
            since = self._unreachable.setdefault(launch.name, time.monotonic())
            passing = isinstance(error, OSError) and error.errno not in (errno.ENOSPC, errno.EACCES, errno.EROFS)
            if passing and time.monotonic() - since < launch.configuration.settings.timeout_seconds:
                self._put_off.append(launch)
                return
            for run in [run for run in launch.runs if run.name in self.unfinished]:
                self._fail(run, str(error))
                with suppress(InputError, OSError):
                    if lease := isinstance(error, TooLarge) and self._board.claim(self._folder(run)):
                        close_attempt(self._folder(run), lease.number, self._status(run), "failed", str(error))
                        lease.release()

    def _fail(self, run: PlannedRun, cause: str) -> None:
        self.unfinished.discard(run.name)
        self.failed[run.name] = cause
        self._say(f"{run.name}: failed: {cause}")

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
            if self._failures[name, report.saved_steps] < TRIES:
                state = "waiting"
                self._say(f"{name}: goes on from its last checkpoint: {report.error}")
            else:
                state = "failed"
                self._fail(claim.run, str(report.error))
        close_attempt(claim.folder, claim.lease.number, status, state, str(report.error) if report.error else None)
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
        return stored_status(folder, folder.stored())

    def _folder(self, run: PlannedRun) -> RunFolder:
        return RunFolder(self._out / run.name)

    def _line(self) -> str:
        live = [report.status for flight in self._flights for report in flight.reports]
        shares = [status.progress.main_steps / status.target_steps if status else 0 for status in live]
        running = f"{len(live):,}, on average {min(1, fmean(shares)):.0%} done" if live else 0
        return f"Ended: {self._total - len(self.unfinished):,} of the {self._total:,} to do. Running: {running}."


def _score(status: Status) -> str:
    summary = status.summary()
    return ", ".join(f"{key} {summary[key]:,.2f}" for key in ("success", "return") if summary[key] is not None)
