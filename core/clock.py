"""Time for deadlines and repeated work."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_LONGEST_GAP_SECONDS = 2
_JOIN_SECONDS = 10


class _AwakeClock:
    """A monotonic clock that leaves out time for which the process was suspended, as by Ctrl-Z or a laptop's lid.

    A long gap between two readings is taken for a suspension. So whoever waits must read it at least once a second.
    """

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._last_reading = time.monotonic()
        self._seconds = 0.0

    def __call__(self) -> float:
        with self._lock:
            now = time.monotonic()
            self._seconds += min(now - self._last_reading, _LONGEST_GAP_SECONDS)
            self._last_reading = now
            return self._seconds


_clock = _AwakeClock()


def awake() -> float:
    """Returns the seconds that this process has been awake. Read it at least once a second while you wait."""
    return _clock()


@contextmanager
def repeating(work: Callable[[], None], seconds: float) -> Iterator[None]:
    """Does `work` on a thread, every so many seconds, until the block ends."""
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
        thread.join(_JOIN_SECONDS)
