"""A placement hosts workers, and they do not know how. This one uses threads of the calling process."""

from __future__ import annotations

import gc
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, Protocol

from threadpoolctl import threadpool_limits

from ..replay.remote import Remote
from ..runs.errors import RunError, described
from .clock import awake

BUSY = "(busy)"
_CLOSE_SECONDS = 5
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class WorkerLost(RunError):
    """A worker's process died. Unlike an exception in its code, that need not happen again."""


class Placement(Protocol):
    def host(self, name: str, make: Callable[[], object], stateless: bool = False, gpu: bool = False) -> Remote:
        """Start a worker. A stateless one is replaced if it dies, and its calls are made again."""

    @staticmethod
    def share(value: object) -> object:
        """What to pass in place of a value that many calls take, so that it is sent once."""

    def close(self) -> None:
        """End every worker."""


class Host:
    """Builds one worker where it is to live, and names it in any error."""

    def __init__(self, name: str, make: Callable[[], object], title: str = "") -> None:
        self._name, self._make, self._title = name, make, title
        self._worker: object = None
        self._busy = 0.0

    def __repr__(self) -> str:
        return f"{self._title} {self._name}"

    def call(self, method: str, *args: Any) -> Any:
        """A method of the worker, or BUSY for the CPU seconds that its methods have taken on this thread."""
        if method == BUSY:
            return self._busy
        with naming(self._name):
            if self._worker is None:
                self._worker = self._make()
            began = time.thread_time()
            answer = getattr(self._worker, method)(*args)
            self._busy += time.thread_time() - began
            return answer


@contextmanager
def naming(name: str, passing: type[Exception] = RunError) -> Iterator[None]:
    """Turn whatever goes wrong into a `RunError` that says where."""
    try:
        yield
    except (RunError, passing):
        raise
    except (Exception, SystemExit) as error:
        raise RunError(f"{name} failed: {described(error)}") from error


def worker_environment() -> dict[str, str]:
    """A worker's process imports what this one does, and has one thread for its sums."""
    path = os.pathsep.join(dict.fromkeys(map(os.path.abspath, sys.path)))
    return dict.fromkeys(_THREAD_COUNTS, "1") | {"PYTHONPATH": path}


def unpacked(make: bytes) -> object:
    """Sent as bytes, a restart needs nothing from the object store, and a failed import is the worker's own error."""
    gc.set_threshold(50_000)  # in a process of our own. Searching the imports for garbage would slow its start
    return pickle.loads(make)()


def overdue(name: str, seconds: float) -> RunError:
    return RunError(f"{name} gave no answer in {seconds:g} s; if it is slow and not stuck, raise timeout_seconds")


class ThreadPlacement:
    """One thread a worker. MuJoCo and torch release the interpreter's lock, so they fill several cores."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._workers: list[_ThreadWorker] = []
        self._limits = threadpool_limits(1, "blas")

    def host(self, name: str, make: Callable[[], object], stateless: bool = False, gpu: bool = False) -> Remote:
        self._workers.append(_ThreadWorker(name, make, self._timeout))
        return self._workers[-1]

    @staticmethod
    def share(value: object) -> object:
        return value

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for worker in self._workers:
            worker.closed = True
        for worker in reversed(self._workers):  # shards last, since the others may be waiting for them
            worker.calls.put(None)
            worker.thread.join(max(0, deadline - time.monotonic()))
        self._limits.restore_original_limits()


class _ThreadWorker:
    """Not an executor, whose threads would keep the process alive if an environment hung."""

    def __init__(self, name: str, make: Callable[[], object], timeout: float) -> None:
        self._name, self._timeout = name, timeout
        self.closed = False
        self.calls: SimpleQueue[tuple[Future[Any], tuple[Any, ...]] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, args=[Host(name, make)], name=name, daemon=True)
        self.thread.start()

    def call(self, method: str, *args: Any) -> _ThreadCall:
        future: Future[Any] = Future()
        self.calls.put((future, (method, *args)))
        return _ThreadCall(future, self._name, self._timeout)

    def _serve(self, host: Host) -> None:
        for future, call in iter(self.calls.get, None):
            try:
                if self.closed:
                    raise RunError(f"{self._name} has been closed")
                future.set_result(host.call(*call))
            except RunError as error:
                future.set_exception(error)
            except BaseException as error:
                future.set_exception(WorkerLost(f"{self._name} ended with {error!r}"))


@dataclass(frozen=True)
class _ThreadCall:
    future: Future[Any]
    name: str
    timeout: float

    def done(self) -> bool:
        return self.future.done()

    def result(self) -> Any:
        deadline = awake() + self.timeout
        while not wait([self.future], min(1, self.timeout)).done:
            if awake() >= deadline:
                raise overdue(self.name, self.timeout)
        return self.future.result()
