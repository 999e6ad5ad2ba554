"""The status of runs, with what Redis knows of them."""

from __future__ import annotations

from typing import Any

from ..runs.status import status as stored_entries
from ..runs.stores import Where
from .entry_points import entry_point


@entry_point
def status(directory: Where, redis: str | None = None) -> list[dict[str, Any]]:
    """One entry for each run at or below a folder. With `redis`, a run that a job holds also has its `holder`."""
    entries = stored_entries(directory)
    if not redis:
        return entries
    from .redis_leases import with_live_progress

    return with_live_progress(entries, redis)
