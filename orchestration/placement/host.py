"""A placement hosts workers, and they do not know how."""

from __future__ import annotations

import gc
import os
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from echelon.core.errors import RunError, described
from echelon.core.remote import CPU_SECONDS, Remote

T = TypeVar("T")
_THREAD_COUNTS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class WorkerLost(RunError):
    """A worker's process died. Unlike an exception in its code, that need not happen again."""


class Placement(Protocol):
    def host(self, name: str, make: Callable[[], T], stateless: bool = False, gpu: bool = False) -> Remote[T]:
        """Start a worker. A stateless one is replaced if it dies, and its calls are made again."""

    @staticmethod
    def share(value: T) -> T:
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
        """A method of the worker, or CPU_SECONDS for the CPU seconds that its methods have taken on this thread."""
        if method == CPU_SECONDS:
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
