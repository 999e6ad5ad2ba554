"""Checkpoints: immutable files, committed by a checksummed manifest that is written last."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import AfterValidator, BaseModel

from .errors import RunError, warn
from .folder import RunFolder, to_json
from .progress import Progress
from .stores import Location, relative, write

Groups = Mapping[str, Mapping[str, NDArray[Any]]]  # arrays by group and name
_MANIFEST = "manifest.json"
_MOST_NAMED = 5


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError("the path leaves the run folder")
    return path


class File(BaseModel):
    path: Annotated[str, AfterValidator(_inside)]  # from the run folder
    sha256: str

    @staticmethod
    def of(folder: RunFolder, path: Location) -> File:
        return File(path=relative(path, folder.path), sha256=_sha256(path))

    @staticmethod
    def written(folder: RunFolder, path: Location, data: bytes) -> File:
        write(path, data)
        return File(path=relative(path, folder.path), sha256=hashlib.sha256(data).hexdigest())

    def intact(self, folder: RunFolder) -> bool:
        path = folder.path / self.path
        return path.is_file() and _sha256(path) == self.sha256


class Segment(BaseModel):
    """A file of the episode log."""

    table: str
    last_key: int  # of its newest block
    file: File


class Checkpoint(BaseModel):
    progress: Progress
    arrays: dict[str, File]
    episodes: list[Segment]
    metrics: list[File]

    def files(self, episodes: bool = True) -> list[File]:
        return [*self.arrays.values(), *self.metrics, *(segment.file for segment in self.episodes if episodes)]

    def load(self, folder: RunFolder, name: str) -> Groups:
        groups: dict[str, dict[str, NDArray[Any]]] = {}
        for key, array in safetensors.numpy.load((folder.path / self.arrays[name].path).read_bytes()).items():
            group, _, part = key.rpartition("/")
            groups.setdefault(group, {})[part] = array
        return groups


def serialise(groups: Groups) -> bytes:
    """A safetensors file. Equal arrays give equal bytes."""
    flat = {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}
    return safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in flat.items()})


def commit(place: Location, checkpoint: Checkpoint) -> None:
    content = checkpoint.model_dump()
    write(place / _MANIFEST, to_json({"sha256": _digest(content), "checkpoint": content}))


def latest(folder: RunFolder, episodes: bool = True) -> Checkpoint | None:
    """The newest checkpoint whose files, with or without the episode log, are intact. Damage is logged.

    Metrics that no whole checkpoint has are left out, since nothing else depends on them.
    """
    damaged: list[str] = []
    found = None
    for path, checkpoint in manifests(folder.attempts()):
        bad = [file for file in checkpoint.files(episodes) if not file.intact(folder)] if checkpoint else []
        damaged += [str(folder.path / file.path) for file in bad] if checkpoint else [str(path)]
        if checkpoint and not bad:
            found = checkpoint
            break
        if checkpoint and not found and all(file in checkpoint.metrics for file in bad):
            found = checkpoint.model_copy(update={"metrics": [file for file in checkpoint.metrics if file not in bad]})
    names = ", ".join(list(dict.fromkeys(damaged))[:_MOST_NAMED])
    if damaged and not found:
        raise RunError(
            f"no checkpoint is whole; missing or damaged: {names}. Restore that, or train into another --out"
        )
    if damaged and found:
        warn(f"Missing or damaged: {names}. Using what is whole, at {found.progress.main_steps:,} steps.")
    return found


def prune(folder: RunFolder, attempts: list[Location], kept: list[Checkpoint]) -> None:
    """Delete these attempts' other checkpoints, and every episode and metrics file that `kept` does not need."""
    for path, checkpoint in list(manifests(attempts)):  # manifests first, so that a crash leaves none dangling
        if not checkpoint or checkpoint.arrays not in [each.arrays for each in kept]:
            path.unlink(missing_ok=True)
    needed = {folder.path / file.path for checkpoint in kept for file in checkpoint.files()}
    for attempt in attempts:
        for pattern in ("checkpoints/*/*.safetensors*", "episodes/*.arrow*", "metrics/*.parquet*"):
            for path in attempt.glob(pattern):
                if path not in needed and not _linked_out(path, folder):
                    path.unlink(missing_ok=True)
        for place in attempt.glob("checkpoints/*/"):
            with suppress(OSError):  # an attempt that has been taken over may still be at work
                if not any(place.iterdir()):
                    place.rmdir()


def _linked_out(path: Location, folder: RunFolder) -> bool:
    """A folder that someone shared may hold links."""
    return isinstance(path, Path) and not path.resolve().is_relative_to(Path(str(folder.path)).resolve())


def manifests(attempts: list[Location]) -> Iterator[tuple[Location, Checkpoint | None]]:
    """Newest first, with None for a damaged one."""
    for attempt in reversed(attempts):
        paths: list[Location] = list(attempt.glob(f"checkpoints/*/{_MANIFEST}"))
        for path in sorted(paths, key=str, reverse=True):
            try:
                manifest = json.loads(path.read_bytes())
                whole = _digest(manifest["checkpoint"]) == manifest["sha256"]
                checkpoint = Checkpoint.model_validate(manifest["checkpoint"]) if whole else None
            except (OSError, ValueError, KeyError, TypeError):
                checkpoint = None
            yield path, checkpoint


def _digest(content: Any) -> str:
    return hashlib.sha256(to_json(content)).hexdigest()


def _sha256(path: Location) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
