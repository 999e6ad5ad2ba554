"""The status of runs, with what Redis knows of them."""

from typing import Any

from echelon.core.entry_points import entry_point
from echelon.core.storage import Where
from echelon.runs.status import status as stored_entries


@entry_point
def status(directory: Where, redis: str | None = None) -> list[dict[str, Any]]:
    """One entry for each run at or below a folder. With `redis`, a run that a job holds also has its `holder`."""
    entries = stored_entries(directory)
    if not redis:
        return entries
    from echelon.orchestration.leases.redis import with_live_progress

    return with_live_progress(entries, redis)
