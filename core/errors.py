"""The errors that users are meant to read."""

from __future__ import annotations

import logging
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from pathlib import Path

_FEW = 12  # choices that a message may list
_SIMILAR = 0.66  # as difflib counts it: two of three letters in place
warn = cache(logging.getLogger("echelon").warning)  # each thing once


class InputError(ValueError):
    """The request cannot be carried out as it stands. Nothing was changed."""


class RunError(RuntimeError):
    """A run failed. Its last checkpoint is intact."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """A message that names a wrong choice, and the right one if it looks like a slip, or else all if they are few."""
    quoted = {choice.lower(): f'"{choice}"' for choice in choices}
    message = f'unknown {kind} "{name}"'
    if nearest := get_close_matches(name.lower(), quoted, n=1, cutoff=_SIMILAR):
        return f"{message}; did you mean {quoted[nearest[0]]}?"
    if 0 < len(quoted) <= _FEW:
        return f"{message}; the choices are {', '.join(quoted.values())}"
    return message


def described(error: BaseException) -> str:
    """An exception in other people's code, with the line that raised it."""
    places = [f" ({Path(at.filename).name}, line {at.lineno})" for at in traceback.extract_tb(error.__traceback__)]
    return f"{type(error).__name__}: {error}".removesuffix(": ") + "".join(places[-1:])


def match(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` spells in any letter case."""
    return next((choice for choice in choices if choice.lower() == name.strip().lower()), None)


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
