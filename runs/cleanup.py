"""Every deletion of a run's stored work. A file goes only when a verified checkpoint has replaced it, or on request."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from echelon.core.storage import PARTIAL, Location, is_file, names, remove_if_empty, size, write
from echelon.runs.checkpoints import MANIFEST, Checkpoint, manifests, places, search
from echelon.runs.folder import PRUNED, RunFolder, to_json
from echelon.runs.status import recorded_status


def delete_replaced(folder: RunFolder, attempts: Sequence[Location], kept: Sequence[Checkpoint]) -> None:
    """Deletes what the checkpoints `kept`, of which the first is the newest, have replaced.

    The last of the `attempts` is the caller's. An attempt builds on the files of those before it, so as long as an
    earlier one may hold more steps than the newest checkpoint, all of the earlier ones stay as they are.
    """
    *earlier, own = attempts
    if not all(_is_overtaken(attempt, kept[0].progress.main_steps) for attempt in earlier):
        earlier = []
    needed = {folder.path / file.path for checkpoint in kept for file in checkpoint.files()}
    for attempt in [*earlier, own]:
        _delete_checkpoints(folder, attempt, needed)
        _delete(folder, (path for path in _logs(attempt, "episodes", "metrics") if path not in needed))


def delete_episodes(folder: RunFolder) -> None:
    """Deletes the episode log of a finished run, and leaves word of that, so that nobody takes it for damage."""
    write(folder.path / PRUNED, to_json({"deleted": ["episodes"]}), inside=folder.path)
    for attempt in folder.attempts():
        _delete(folder, _logs(attempt, "episodes"))
        remove_if_empty(attempt / "episodes")


def has_lost_replay(folder: RunFolder) -> bool:
    """Returns whether the run was pruned, and its newest checkpoint still lacks episodes for that reason."""
    if not folder.is_pruned():
        return False
    newest, _ = search(folder, Checkpoint.weights)
    return not (newest and all(is_file(folder.path / segment.file.path) for segment in newest.episodes))


def pruned_message(folder: RunFolder) -> str:
    return f"`echelon prune` has deleted the replay of {folder.path}, so it cannot train on; choose another --out"


def episode_bytes(folder: RunFolder) -> int:
    logs = [path for attempt in folder.attempts() for path in _logs(attempt, "episodes")]
    return sum(size(path) for path in logs if not _linked_out(path, folder))


def _is_overtaken(attempt: Location, steps: int) -> bool:
    """Returns whether an attempt is known to have saved no more than so many steps."""
    if not places(attempt):
        return True
    reached = [checkpoint.progress.main_steps for _, checkpoint in manifests([attempt]) if checkpoint]
    if status := recorded_status(attempt):
        reached.append(status.progress.main_steps)
    return bool(reached) and max(reached) <= steps


def _delete_checkpoints(folder: RunFolder, attempt: Location, needed: set[Location]) -> None:
    """The manifest goes last, so that a crash leaves no files that nobody knows."""
    for place in places(attempt):
        found = names(place)
        arrays = [place / name for name in found if name.endswith(".safetensors")]
        if any(path in needed for path in arrays):
            continue
        _delete(folder, [place / name for name in found if name.endswith(PARTIAL)])
        if MANIFEST in found:  # without one, nothing is known of what the arrays hold
            _delete(folder, [*arrays, place / MANIFEST])
        remove_if_empty(place)


def _logs(attempt: Location, *kinds: str) -> list[Location]:
    endings = (".arrow", ".parquet", PARTIAL)
    return [attempt / kind / name for kind in kinds for name in names(attempt / kind) if name.endswith(endings)]


def _delete(folder: RunFolder, paths: Iterable[Location]) -> None:
    for path in paths:
        if not _linked_out(path, folder):
            path.unlink(missing_ok=True)


def _linked_out(path: Location, folder: RunFolder) -> bool:
    """A folder that someone shared may hold links."""
    return isinstance(path, Path) and not path.resolve().is_relative_to(Path(str(folder.path)).resolve())
