"""How one worker calls another without knowing where it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Concatenate, Protocol

from echelon.core.errors import RunError

CPU_SECONDS = "(cpu seconds)"  # a message that a worker's host answers itself


class Call[Result](Protocol):
    """A call that has been sent, and may not have been answered yet."""

    def done(self) -> bool:
        """Returns whether the answer has come, without waiting."""

    def result(self) -> Result:
        """Waits for the answer. Raises `RunError` if the worker failed, was lost, or missed its deadline."""


class Remote[Worker](ABC):
    """A worker on another thread or in another process. It serves one caller's calls in order."""

    def call[**P, Result](
        self, method: Callable[Concatenate[Worker, P], Result], *args: P.args, **kwargs: P.kwargs
    ) -> Call[Result]:
        """Starts one of the worker's methods, as in `shard.call(Shard.seal)`. Arguments go by position."""
        assert not kwargs  # a ParamSpec makes the signature take them
        return self.send(method.__name__, *args)

    def cpu_seconds(self) -> Call[float]:
        """Asks how much CPU time the worker's methods have taken so far."""
        return self.send(CPU_SECONDS)

    @abstractmethod
    def send(self, method: str, *args: Any) -> Call[Any]:
        """Starts a method by its name. A placement provides this, and all other code uses `call`."""


def overdue(name: str, seconds: float) -> RunError:
    """Returns the error for a worker or an environment that has missed its deadline."""
    return RunError(f"{name} gave no answer in {seconds:g} s; if it is slow and not stuck, raise timeout_seconds")
