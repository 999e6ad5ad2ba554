"""The status of runs, with what a Redis board knows of them."""

from __future__ import annotations

from typing import Any

from ..runs import progress
from ..runs.stores import Where


def status(directory: Where, redis: str | None = None) -> list[dict[str, Any]]:
    """One entry for each run at or below a folder. With `redis`, a run that a job holds also has its `holder`."""
    entries = progress.status(directory)
    if not redis:
        return entries
    from .redis_board import with_live_progress

    return with_live_progress(entries, redis)
