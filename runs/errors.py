"""The errors that users are meant to read."""

from __future__ import annotations

import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

_FEW = 5


class InputError(ValueError):
    """The request cannot be carried out as it stands. Nothing was changed."""


class RunError(RuntimeError):
    """A run failed. Its last checkpoint is intact."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """A message that names a wrong choice and the nearest right one, or all if they are few and none is near."""
    by_lower = {choice.lower(): f'"{choice}"' for choice in choices}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0.5 * (len(by_lower) <= _FEW)) or by_lower
    return f'unknown {kind} "{name}"' + f"; did you mean {' or '.join(map(by_lower.__getitem__, nearest))}?" * bool(
        nearest
    )


def described(error: BaseException) -> str:
    """An exception in other people's code, with the line that raised it."""
    places = [f" ({Path(at.filename).name}, line {at.lineno})" for at in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__}: {error}".removesuffix(": ") + "".join(places[-1:])


def match(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` spells in any letter case."""
    return next((choice for choice in choices if choice.lower() == name.strip().lower()), None)


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
