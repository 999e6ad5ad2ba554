"""`prune`: free the disk that the replay of finished runs takes."""

from typing import Any

from echelon.core.entry_points import entry_point
from echelon.core.errors import InputError
from echelon.core.storage import Where, each, locate
from echelon.orchestration.leases.folders import FolderLeases, folder_leases
from echelon.runs.cleanup import delete_episodes, episode_bytes
from echelon.runs.folder import RunFolder, find_runs, is_link
from echelon.runs.heartbeat import is_alive
from echelon.runs.status import saved_status


@entry_point
def prune(directory: Where, dry_run: bool = False) -> list[dict[str, Any]]:
    """Delete the stored replay of every finished run at or below a folder.

    A pruned run can no longer be extended with more steps. Its weights, metrics and reports stay as they are.
    Returns an entry for each run, with its `path`, the `bytes` freed, in `kept` the reason if it was left alone, and
    in `error` the cause if it could not be read or pruned.
    """
    top = locate(directory)

    def entry(folder: RunFolder) -> dict[str, Any]:
        unchanged = {"path": str(folder.path), "bytes": 0, "kept": None, "error": None}
        try:
            if folder.path != top and is_link(folder.path):
                return unchanged | {"kept": "it is a link to a run elsewhere"}
            return unchanged | _prune(folder, leases, dry_run)
        except (InputError, OSError) as error:
            return unchanged | {"error": str(error)}

    with folder_leases() as leases:
        return each(entry, find_runs(top), top)


def _prune(folder: RunFolder, leases: FolderLeases, dry_run: bool) -> dict[str, Any]:
    if any(map(is_alive, folder.attempts()[-1:])):
        return {"kept": "it is being trained"}
    if reason := _reason_to_keep(folder):
        return {"kept": reason}
    size = episode_bytes(folder)
    if dry_run or not size:
        return {"bytes": size}
    lease = leases.claim_or_refuse(folder, say=lambda _: None)  # so that nobody extends the run meanwhile
    try:
        if reason := _reason_to_keep(folder):
            return {"kept": reason}
        delete_episodes(folder)
        return {"bytes": size}
    finally:
        leases.release(lease)


def _reason_to_keep(folder: RunFolder) -> str | None:
    config = folder.stored()
    if saved_status(folder, config).state != "done":
        return "it is not finished"
    if config["settings"].get("keep_episodes"):
        return "it was trained with keep_episodes"
    return None
