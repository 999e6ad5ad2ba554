"""Ctrl-C and SIGTERM as a request to stop after the current round, and an alarm as a deadline."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def stop_requests(say: Callable[[str], None]) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether a signal has come. A second signal raises KeyboardInterrupt."""
    asked = False

    def handle(*_: object) -> None:
        nonlocal asked
        if asked:
            raise KeyboardInterrupt
        asked = True
        # On another thread, since the signal may have come in the middle of a write to the same stream.
        threading.Thread(target=say, args=["Saving after this round. Press Ctrl-C again to stop at once."]).start()

    caught = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handle) for number in caught}
    try:
        yield lambda: asked
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)


class _Alarm(BaseException):
    """No `except Exception` on the way can swallow it."""


@contextmanager
def deadline(seconds: float, error: Exception) -> Iterator[None]:
    """Raise the error if the block takes longer. Only the main thread can be interrupted."""

    def ring(*_: object) -> None:
        raise _Alarm

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler, timer = signal.signal(signal.SIGALRM, ring), signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    except _Alarm:
        raise error from None
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
