"""`prune`: free the disk that the replay of finished runs takes."""

from __future__ import annotations

from typing import Any

from echelon.core.entry_points import entry_point
from echelon.core.errors import InputError
from echelon.core.storage import Where, each, locate
from echelon.orchestration.leases.folders import LeaseStore, folder_leases
from echelon.runs.cleanup import delete_episodes, episode_bytes
from echelon.runs.folder import RunFolder, find_runs
from echelon.runs.status import saved_status


@entry_point
def prune(directory: Where, dry_run: bool = False) -> list[dict[str, Any]]:
    """Delete the stored replay of every finished run at or below a folder.

    A pruned run can no longer be extended with more steps. Its weights, metrics and reports stay as they are.
    Returns an entry for each run, with its `path`, the `bytes` freed, and in `kept` the reason if it was left alone.
    """
    top = locate(directory)
    with folder_leases() as leases:
        return each(lambda folder: _entry(folder, leases, dry_run), find_runs(top), top)


def _entry(folder: RunFolder, leases: LeaseStore, dry_run: bool) -> dict[str, Any]:
    freed = 0
    try:
        kept = _reason_to_keep(folder, leases)
        if kept is None:
            freed = episode_bytes(folder)
        if freed and not dry_run:
            kept = _prune(folder, leases)
    except (InputError, OSError) as error:
        kept = str(error)
    return {"path": str(folder.path), "bytes": 0 if kept else freed, "kept": kept}


def _reason_to_keep(folder: RunFolder, leases: LeaseStore) -> str | None:
    config = folder.stored()
    if leases.is_taken(folder):
        return "it is being trained"
    if saved_status(folder, config).state != "done":
        return "it is not finished"
    if config["settings"].get("keep_episodes"):
        return "it was trained with keep_episodes"
    return None


def _prune(folder: RunFolder, leases: LeaseStore) -> str | None:
    """The lease keeps anyone from extending the run meanwhile."""
    lease = leases.claim(folder)
    if lease is None:
        return "it is being trained"
    try:
        reason = _reason_to_keep(folder, leases)
        if reason is None:
            delete_episodes(folder)
        return reason
    finally:
        leases.release(lease)
