"""The errors that users are meant to read."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The request cannot be carried out as it stands. Nothing was changed."""


class RunError(RuntimeError):
    """A run failed. Its last checkpoint is intact."""


def unknown(kind: str, name: str, choices: Iterable[str]) -> str:
    """A message that names a wrong choice and the nearest right one."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(name.lower(), by_lower, n=1, cutoff=0)
    return f'unknown {kind} "{name}"' + "".join(f'; did you mean "{by_lower[match]}"?' for match in nearest)


def match(name: str, choices: Iterable[str]) -> str | None:
    """The choice that `name` spells in any letter case."""
    return next((choice for choice in choices if choice.lower() == name.strip().lower()), None)


def several(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
