"""Workers as Ray actors."""

from __future__ import annotations

import os
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from ..replay.remote import Remote
from ..runs.errors import RunError
from .placement import Host, WorkerLost, overdue

_RERUNS = 2  # of one call to a stateless worker
_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_VITAL = ("raylet", "gcs_server")
_Actor = ray.remote(Host)


class RayPlacement:
    """Actors on the driver's node, which has the run folder. They reserve no CPU: they share the cores there are."""

    def __init__(self, title: str, timeout: float) -> None:
        self._title, self._timeout = title, timeout
        self._unique = uuid.uuid4().hex[:4]
        self._actors: list[Any] = []

    def host(self, name: str, make: Callable[[], object], stateless: bool = False, gpu: bool = False) -> Remote:
        path = os.pathsep.join(os.path.abspath(entry) for entry in sys.path)  # noqa: PTH100
        actor = _Actor.options(
            name=f"{self._title}/{name}/{self._unique}",
            num_cpus=0,
            num_gpus=0.01 * gpu,
            max_restarts=-1 if stateless else 0,
            max_task_retries=_RERUNS if stateless else 0,
            scheduling_strategy=NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False),
            runtime_env={"env_vars": {**_ONE_THREAD, "PYTHONPATH": path}},
        ).remote(name, partial(_unpacked, ray.cloudpickle.dumps(make)), self._title)
        self._actors.append(actor)
        return _RayWorker(actor, name, self._timeout)

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)


def _dead_part() -> str | None:
    """A process that Ray cannot do without, if this process started it and it has died. Ray would only stall."""
    node: Any = ray._private.worker._global_node
    return next((kind for kind, _ in (node.dead_processes() if node else []) if kind in _VITAL), None)


def _unpacked(make: bytes) -> object:
    """Sent as bytes, a restart needs nothing from the object store, and a failed import is the worker's own error."""
    return ray.cloudpickle.loads(make)()


def ship_by_value(function: Callable[..., Any]) -> None:
    """Send the code of a user's file along with its objects, so that editing the file cannot change a live run."""
    ray.cloudpickle.register_pickle_by_value(sys.modules[function.__module__])


@dataclass(frozen=True)
class _RayWorker:
    actor: Any
    name: str
    timeout: float

    def call(self, method: str, *args: Any) -> _RayCall:
        return _RayCall(self.actor.call.remote(method, *args), self)


@dataclass(frozen=True)
class _RayCall:
    answer: Any
    worker: _RayWorker

    def done(self) -> bool:
        return bool(ray.wait([self.answer], timeout=0)[0])

    def result(self) -> Any:
        name, deadline = self.worker.name, time.monotonic() + self.worker.timeout
        try:
            while not (dead := _dead_part()):
                with suppress(GetTimeoutError):
                    return ray.get(self.answer, timeout=1)
                if time.monotonic() > deadline:
                    raise overdue(name, self.worker.timeout)
            raise WorkerLost(f"Ray's {dead} was lost.")
        except RayTaskError as error:
            if isinstance(error.cause, RunError):
                raise type(error.cause)(*error.cause.args) from error
            raise RunError(f"{name} failed: {error.cause!r}") from error
        except RayError as error:
            raise WorkerLost(f"{name} was lost: {str(error).strip().splitlines()[-1]}") from error
