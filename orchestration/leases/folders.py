"""Leases: which process may train a run.

To claim a run is to make the folder of its next attempt and to keep a heartbeat in it. That needs no file locks,
so any number of jobs can share a disk, a cluster's file system or an object store.
"""

import random
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from echelon.core.clock import awake, repeating
from echelon.core.errors import InputError
from echelon.core.storage import Location, each, is_file, remove_if_empty, write
from echelon.runs.folder import RunFolder
from echelon.runs.heartbeat import HEARTBEAT, Heartbeat, beat, token_file

LEASE_SECONDS = 30
_BEATS_PER_LEASE = 15
_MISSED_BEATS = 3  # that we must see for ourselves, since the holder's clock may differ from ours


@dataclass
class Lease:
    """The right to make one attempt at a run."""

    folder: RunFolder
    number: int  # of the attempt
    token: str = field(default_factory=lambda: uuid.uuid4().hex)
    progress: dict[str, Any] | None = None  # the holder's newest status, which Redis shows to others

    @property
    def attempt(self) -> Location:
        return self.folder.attempt(self.number)

    def is_intact(self) -> bool:
        """Returns False if the attempt's folder is gone, or is now that of another run at the same path."""
        return is_file(token_file(self.attempt, self.token))


class LeaseStore(Protocol):
    def is_taken(self, folder: RunFolder) -> bool:
        """Returns whether another process holds the run, or may still. It never waits."""

    def claim(self, folder: RunFolder) -> Lease | None:
        """Returns None if the run is taken. A run that we hold already gives the same lease again."""

    def release(self, lease: Lease) -> None:
        """Does nothing if the lease has been released before."""


@contextmanager
def folder_leases(seconds: float = LEASE_SECONDS) -> Iterator[FolderLeases]:
    """Gives leases that last for so many seconds, renews them on a thread, and releases them at the end."""
    leases = FolderLeases(seconds)
    try:
        with repeating(leases.renew, seconds / _BEATS_PER_LEASE):
            yield leases
    finally:
        leases.release_all()


class FolderLeases:
    """Leases that are kept in the run folders themselves."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._held: dict[RunFolder, Lease] = {}
        self._writing = threading.Lock()  # so that no beat follows a release
        self._sightings: dict[Location, tuple[Heartbeat, float]] = {}  # by attempt: its beat, and when we first saw it

    def is_taken(self, folder: RunFolder) -> bool:
        return folder not in self._held and any(map(self._is_held, folder.attempts()[-1:]))

    def claim(self, folder: RunFolder) -> Lease | None:
        if folder in self._held:
            return self._held[folder]
        earlier = folder.attempts()
        if any(map(self._is_held, earlier[-1:])):
            return None
        lease = Lease(folder, _next_number(folder, earlier))
        if not _make_attempt_folder(lease):
            return None
        self._held[folder] = lease
        try:
            write(token_file(lease.attempt, lease.token), b"", durable=False, inside=lease.attempt)
            beat(lease.attempt, self._seconds)
            # Of two that claim at once, at least one sees the other here, and gives way.
            won = folder.attempts() == [*earlier, lease.attempt] and not any(map(self._is_held, earlier[-1:]))
        except BaseException:
            self.release(lease)
            raise
        if won:
            return lease
        self.release(lease)
        time.sleep(random.SystemRandom().uniform(0, 0.1))  # if both gave way, one will now be first
        return None

    def claim_or_refuse(self, folder: RunFolder, say: Callable[[str], None]) -> Lease:
        """Claims a run for a command that does not queue. It waits only to learn whether the holder is alive."""
        first_seen, told_at = None, awake() + self._seconds / _BEATS_PER_LEASE * _MISSED_BEATS
        while not (lease := self.claim(folder)):
            for heartbeat in filter(None, map(Heartbeat.read, folder.attempts()[-1:])):
                first_seen = first_seen or heartbeat
                if heartbeat.holder == first_seen.holder and heartbeat.time != first_seen.time:
                    raise InputError(f"another process is training {folder.path}: {heartbeat.holder}")
                if heartbeat.holder != first_seen.holder:
                    first_seen = heartbeat
                if awake() > told_at:
                    told_at = float("inf")
                    say(f"{heartbeat.holder} has fallen silent. Waiting up to {heartbeat.lifetime:g} s for its lease.")
            time.sleep(0.2)
        return lease

    def release(self, lease: Lease) -> None:
        with self._writing:
            if self._held.get(lease.folder) is not lease:
                return
            del self._held[lease.folder]
        # If the heartbeat cannot be deleted it expires. An attempt that never began leaves no folder.
        with suppress(OSError):
            if lease.is_intact():
                (lease.attempt / HEARTBEAT).unlink(missing_ok=True)
                token_file(lease.attempt, lease.token).unlink(missing_ok=True)
        remove_if_empty(lease.attempt)

    def release_all(self) -> None:
        for lease in list(self._held.values()):
            self.release(lease)

    def renew(self) -> None:
        with self._writing:
            if leases := list(self._held.values()):
                each(self._renew, leases, leases[0].attempt)

    def _renew(self, lease: Lease) -> None:
        with suppress(OSError):  # the next beat may get through
            if lease.is_intact():  # a store would bring a deleted run back
                beat(lease.attempt, self._seconds)

    def _is_held(self, attempt: Location) -> bool:
        heartbeat = Heartbeat.read(attempt)
        if heartbeat is None or heartbeat.has_died():
            return False
        seen, since = self._sightings.get(attempt, (None, 0.0))
        if heartbeat != seen:
            since = awake()
            self._sightings[attempt] = heartbeat, since
        patience = heartbeat.lifetime if heartbeat.is_fresh() else heartbeat.lifetime / _BEATS_PER_LEASE * _MISSED_BEATS
        return awake() - since < patience


def _next_number(folder: RunFolder, attempts: list[Location]) -> int:
    """A store lets two writers make the same folder, so there the number is a time, with random microseconds."""
    following = int(attempts[-1].name) + 1 if attempts else 1
    if isinstance(folder.path, Path):
        return following
    return max(following, time.time_ns() // 10**6 * 1000) + random.SystemRandom().randrange(1000)


def _make_attempt_folder(lease: Lease) -> bool:
    """Returns False if another process has just made it. A store needs no folders."""
    if not isinstance(attempt := lease.attempt, Path):
        return True
    try:
        attempt.parent.mkdir(exist_ok=True)
    except FileExistsError:
        raise InputError(f"{attempt.parent} is not a folder; if it is a link, its target is gone") from None
    try:
        attempt.mkdir()
    except FileExistsError:
        return False
    return True
