"""Signals: Ctrl-C, SIGTERM and a hang-up as a request to save and stop, and an alarm as a deadline."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from echelon.core.clock import awake, repeating

_WATCH_SECONDS = 0.5  # between two looks at a deadline


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal. The same call resumes it."""


@contextmanager
def stop_requests(say: Callable[[str], None]) -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether a signal has come. A second Ctrl-C or SIGTERM raises KeyboardInterrupt."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        # A logout sends several hang-ups, and may add a SIGTERM. None of that is a user who has lost patience.
        if received and signal.SIGHUP not in (number, received[-1]):
            raise KeyboardInterrupt
        if not received:
            # On another thread, since the signal may have come in the middle of a write to the same stream.
            threading.Thread(target=say, args=["Saving after this round. Press Ctrl-C again to stop at once."]).start()
        received.append(number)

    caught: list[int] = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        caught.append(signal.SIGHUP)
    with _handling(caught, handle):
        yield lambda: bool(received)


@contextmanager
def children_ignoring_hangups() -> Iterator[None]:
    """Makes processes that start in the block outlive the terminal, so that this one can save before it ends them."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class _Alarm(BaseException):
    """A deadline has passed. It is no `Exception`, so that no `except Exception` on the way can swallow it."""


@contextmanager
def deadline(seconds: float, error: Exception) -> Iterator[None]:
    """Raises the error if the block takes longer, not counting suspensions. Only the main thread can be interrupted."""
    if not _on_main_thread():
        yield
        return
    limit = awake() + seconds
    main_thread = threading.get_ident()
    armed = True

    def watch() -> None:
        if armed and awake() > limit:
            signal.pthread_kill(main_thread, signal.SIGALRM)

    def ring(*_: object) -> None:
        nonlocal armed
        if armed:
            armed = False
            raise _Alarm

    try:
        with _handling([signal.SIGALRM], ring), repeating(watch, min(_WATCH_SECONDS, seconds / 4)):
            try:
                yield
            finally:
                armed = False
    except _Alarm:
        raise error from None


@contextmanager
def _handling(numbers: list[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Installs a handler for the block. Python allows that only on the main thread, so elsewhere it does nothing."""
    before = {number: signal.signal(number, handler) for number in numbers} if _on_main_thread() else {}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous or signal.SIG_DFL)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
