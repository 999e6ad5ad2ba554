"""Workers as threads of the calling process."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from threadpoolctl import threadpool_limits

from echelon.core.clock import awake
from echelon.core.errors import RunError
from echelon.core.remote import Remote, overdue
from echelon.orchestration.placement.host import Host, WorkerLost

_CLOSE_SECONDS = 5


class ThreadPlacement:
    """Each worker is a thread. MuJoCo and torch release the interpreter's lock, so they fill several cores."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._workers: list[_ThreadWorker] = []
        self._limits = threadpool_limits(1, "blas")

    def host[T](self, name: str, make: Callable[[], T], stateless: bool = False, gpu: bool = False) -> Remote[T]:
        self._workers.append(_ThreadWorker(name, make, self._timeout))
        return self._workers[-1]

    @staticmethod
    def share[T](value: T) -> T:
        return value

    def close(self) -> None:
        deadline = time.monotonic() + _CLOSE_SECONDS
        for worker in self._workers:
            worker.closed = True
        for worker in reversed(self._workers):  # shards last, since the others may be waiting for them
            worker.calls.put(None)  # which ends its loop
            worker.thread.join(max(0, deadline - time.monotonic()))
        self._limits.restore_original_limits()


class _ThreadWorker(Remote[Any]):
    """A thread with a queue of calls. An executor's threads would keep the process alive if an environment hung."""

    def __init__(self, name: str, make: Callable[[], object], timeout: float) -> None:
        self._name = name
        self._timeout = timeout
        self.closed = False
        self.calls: SimpleQueue[tuple[Future[Any], tuple[Any, ...]] | None] = SimpleQueue()
        self.thread = threading.Thread(target=self._serve, args=[Host(name, make)], name=name, daemon=True)
        self.thread.start()

    def send(self, method: str, *args: Any) -> _ThreadCall:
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
