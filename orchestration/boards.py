"""Boards: who may train which run. This file has those that need only the results' folder."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from ..runs.errors import InputError, RunError
from ..runs.folder import JOB_LOCK, RunFolder
from ..runs.progress import stored_status
from ..runs.stores import Location, write

_LOCK_SECONDS = 0.5  # a reader holds a run's lock for an instant to see whether it is live
_BEAT_SECONDS = 1
_STALE_SECONDS = 10


@dataclass
class Lease:
    """The right to make one attempt at a run."""

    number: int  # of the attempt
    locked: bool = False  # it is the run's file lock
    release: Callable[[], object] = lambda: None
    lost: bool = False
    progress: dict[str, Any] | None = None  # the holder's newest status, which a board may show to others


class Board(Protocol):
    def taken(self, folder: RunFolder) -> bool:
        """Whether `claim` would fail now. This is a hint, and cheap."""

    def claim(self, folder: RunFolder) -> Lease | None: ...


@contextmanager
def plain_board(out: Location) -> Iterator[Board]:
    if isinstance(out, Path):
        yield FolderBoard()
    else:
        with StoreBoard(out).held() as board:
            yield board


@contextmanager
def repeating(work: Callable[[], None], seconds: float) -> Iterator[None]:
    """Do work on a thread until the block ends."""
    ended = threading.Event()

    def repeat() -> None:
        while not ended.wait(seconds):
            work()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join(_STALE_SECONDS)


def _leased(folder: RunFolder) -> bool:
    """Whether an attempt is alive that holds no file lock. Its board may be another than ours."""
    status = stored_status(folder, config) if (config := folder.config()) else None
    return bool(status and status.state == "running" and status.alive_until)


class FolderBoard:
    """A file lock for each run."""

    def taken(self, folder: RunFolder) -> bool:
        return folder.is_locked() or _leased(folder)

    def claim(self, folder: RunFolder) -> Lease | None:
        try:
            lock = folder.lock(_LOCK_SECONDS)
        except OSError as error:
            raise InputError(f"cannot write to {folder.path}: {error.strerror}") from error
        if not lock:
            return None
        if _leased(folder):
            lock.release()
            return None
        return Lease(folder.newest_attempt() + 1, locked=True, release=lock.release)


class StoreBoard:
    """An object store has no locks. One job at a time has all of it, and shows that by rewriting a file."""

    def __init__(self, out: Location) -> None:
        self._out, self._file, self._token = out, out / JOB_LOCK, uuid.uuid4().hex.encode()
        self._lost = self._inherited = False

    @contextmanager
    def held(self) -> Iterator[StoreBoard]:
        busy = InputError(f"another job is writing to {self._out}; jobs can share an object store only with --redis")
        try:
            seen, deadline = self._read(), time.monotonic() + _STALE_SECONDS
            while seen and time.monotonic() < deadline:  # a holder that is alive changes the file
                time.sleep(_BEAT_SECONDS / 2)
                before, seen = seen, self._read()
                if seen not in (before, b""):
                    raise busy
            self._inherited = bool(seen)  # from a job that died, whose runs still look alive
            self._write()
            time.sleep(_BEAT_SECONDS)  # of two jobs that start together, the later writer stays
            if not self._read().startswith(self._token):
                raise busy
        except OSError as error:
            raise InputError(f"cannot write to {self._out}: {error}") from error
        try:
            with repeating(self._beat, _BEAT_SECONDS):
                yield self
        finally:
            with suppress(OSError):
                if self._read().startswith(self._token):
                    self._file.unlink(missing_ok=True)

    def taken(self, folder: RunFolder) -> bool:
        return not self._inherited and _leased(folder)

    def claim(self, folder: RunFolder) -> Lease | None:
        self._beat()
        if self._lost:
            raise RunError(f"another job has taken over {self._out}")
        # A store lets two writers make the same folder, so the number is the time in milliseconds.
        number = max(folder.newest_attempt() + 1, time.time_ns() // 10**6)
        return None if self.taken(folder) else Lease(number)

    def _beat(self) -> None:
        with suppress(OSError):
            self._lost = self._lost or not self._read().startswith(self._token)
            if not self._lost:
                self._write()

    def _read(self) -> bytes:
        try:
            return self._file.read_bytes()
        except FileNotFoundError:
            return b""

    def _write(self) -> None:
        write(self._file, b"%s %f" % (self._token, time.time()))
