"""How one worker calls another without knowing where it runs."""

from __future__ import annotations

from typing import Any, Protocol


class Call(Protocol):
    def done(self) -> bool: ...

    def result(self) -> Any:
        """Wait for the answer, within a deadline."""


class Remote(Protocol):
    """An object on another thread or in another process. It serves one caller's calls in order."""

    def call(self, method: str, *args: Any) -> Call: ...
