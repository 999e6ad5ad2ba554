"""What can be trained."""

from __future__ import annotations

from ..envs.catalogue import SUMMARIES
from .methods import METHODS


def catalogue() -> dict[str, dict[str, str]]:
    """The built-in methods and tasks, each with a line about it."""
    methods = {name: (build.__doc__ or "").splitlines()[0] for name, build in METHODS.items()}
    return {"methods": methods, "tasks": dict(SUMMARIES)}
