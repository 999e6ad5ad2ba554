"""How one worker calls another without knowing where it runs."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Concatenate, Generic, ParamSpec, Protocol, TypeVar

from echelon.core.errors import RunError

P = ParamSpec("P")
Worker = TypeVar("Worker")
Result = TypeVar("Result", covariant=True)

CPU_SECONDS = "(cpu seconds)"  # a message that a worker's host answers itself


class Call(Protocol[Result]):
    """A call that has been sent, and may not have been answered yet."""

    def done(self) -> bool: ...

    def result(self) -> Result:
        """Waits for the answer, within a deadline."""


class Remote(ABC, Generic[Worker]):
    """A worker on another thread or in another process. It serves one caller's calls in order."""

    def call(self, method: Callable[Concatenate[Worker, P], Result], *args: P.args, **_: P.kwargs) -> Call[Result]:
        """Starts one of the worker's methods, as in `shard.call(Shard.seal)`. Arguments go by position."""
        assert not _
        return self.send(method.__name__, *args)

    def cpu_seconds(self) -> Call[float]:
        """Asks how much CPU time the worker's methods have taken so far."""
        return self.send(CPU_SECONDS)

    @abstractmethod
    def send(self, method: str, *args: Any) -> Call[Any]:
        """What a placement provides: a call by the method's name."""


def overdue(name: str, seconds: float) -> RunError:
    return RunError(f"{name} gave no answer in {seconds:g} s; if it is slow and not stuck, raise timeout_seconds")
