"""Checkpoints: immutable files, committed by a checksummed manifest that is written last.

A file is damaged if it is missing, or if it was read and its checksum differs. An I/O error says nothing about a
file, so it is raised.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, BaseModel

from echelon.core.errors import RunError, warn
from echelon.core.storage import Location, names, naming_file, read_if_there, relative, write
from echelon.runs.folder import RunFolder, to_json
from echelon.runs.progress import Progress

if TYPE_CHECKING:
    from numpy.typing import NDArray

Groups = Mapping[str, Mapping[str, "NDArray[Any]"]]  # arrays by group and name
MANIFEST = "manifest.json"
_MOST_NAMED = 5


def _inside(path: str) -> str:
    if PurePosixPath(path).is_absolute() or ".." in PurePosixPath(path).parts:
        raise ValueError("the path leaves the run folder")
    return path


class File(BaseModel, frozen=True):
    path: Annotated[str, AfterValidator(_inside)]  # from the run folder
    sha256: str

    @staticmethod
    def of(folder: RunFolder, path: Location) -> File:
        return File(path=relative(path, folder.path), sha256=_sha256(path))

    @staticmethod
    def written(folder: RunFolder, path: Location, data: bytes) -> File:
        """Writes a file in the run folder, and reads it back."""
        write(path, data, inside=folder.path)
        file = File(path=relative(path, folder.path), sha256=hashlib.sha256(data).hexdigest())
        if not file.intact(folder):
            raise RunError(f"{path} does not hold what was just written to it; is the disk failing?")
        return file

    def intact(self, folder: RunFolder) -> bool:
        try:
            return _sha256(folder.path / self.path) == self.sha256
        except FileNotFoundError, NotADirectoryError, IsADirectoryError:
            return False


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

    def files(self) -> list[File]:
        """Returns all that resuming needs."""
        return [*self.arrays.values(), *self.metrics, *(segment.file for segment in self.episodes)]

    def files_to_read(self) -> list[File]:
        """Returns all that evaluating and reporting need."""
        return [*self.weights(), *self.metrics, *(file for name, file in self.arrays.items() if name == "tables")]

    def weights(self) -> list[File]:
        """Returns all that acting needs."""
        return [file for name, file in self.arrays.items() if name == "weights"]

    def best_weights(self) -> list[File]:
        """Returns the weights of the agents' best evaluations."""
        return [file for name, file in self.arrays.items() if name.startswith("best.")]

    def load(self, folder: RunFolder, name: str) -> Groups:
        return deserialise((folder.path / self.arrays[name].path).read_bytes())


def serialise(groups: Groups) -> bytes:
    """Returns a safetensors file. Equal arrays give equal bytes."""
    import numpy as np  # `status` reads checkpoints too, and starts faster without it
    import safetensors.numpy

    flat = {f"{group}/{name}": array for group, arrays in groups.items() for name, array in arrays.items()}
    return safetensors.numpy.save({key: np.asarray(array, order="C") for key, array in flat.items()})


def deserialise(content: bytes) -> Groups:
    """Returns the arrays that `serialise` was given."""
    import safetensors.numpy

    groups: dict[str, dict[str, NDArray[Any]]] = {}
    for key, array in safetensors.numpy.load(content).items():
        group, _, part = key.rpartition("/")
        groups.setdefault(group, {})[part] = array
    return groups


def commit(folder: RunFolder, place: Location, checkpoint: Checkpoint) -> File:
    """Writes the manifest, from which on the checkpoint counts."""
    content = checkpoint.model_dump()
    return File.written(folder, place / MANIFEST, to_json({"sha256": _digest(content), "checkpoint": content}))


def search(
    folder: RunFolder, needs: Callable[[Checkpoint], list[File]] = Checkpoint.files
) -> tuple[Checkpoint | None, list[str]]:
    """Returns the newest checkpoint whose needed files are intact, and the damaged files that were met on the way.

    Metrics that no whole checkpoint has are left out, since nothing else depends on them.
    """
    damaged: list[str] = []
    lacking_metrics = None
    for manifest, checkpoint in manifests(folder.attempts()):
        if checkpoint is None:
            damaged.append(str(manifest))
            continue
        bad = [file for file in needs(checkpoint) if not file.intact(folder)]
        if not bad:
            return checkpoint, damaged
        damaged += [str(folder.path / file.path) for file in bad]
        if lacking_metrics is None and all(file in checkpoint.metrics for file in bad):
            intact = [file for file in checkpoint.metrics if file not in bad]
            lacking_metrics = checkpoint.model_copy(update={"metrics": intact})
    return lacking_metrics, damaged


def latest(folder: RunFolder, needs: Callable[[Checkpoint], list[File]] = Checkpoint.files) -> Checkpoint | None:
    """As `search`, but it warns of damage, and raises `RunError` if damage leaves no checkpoint."""
    checkpoint, damaged = search(folder, needs)
    if not damaged:
        return checkpoint
    named = ", ".join(list(dict.fromkeys(damaged))[:_MOST_NAMED])
    if checkpoint is None:
        raise RunError(
            f"no checkpoint is whole; missing or damaged: {named}. Restore that, or train into another --out"
        )
    warn(f"Missing or damaged: {named}. Using what is whole, at {checkpoint.progress.main_steps:,} steps.")
    return checkpoint


def places(attempt: Location) -> list[Location]:
    """Returns the folders of an attempt's checkpoints, oldest first. A folder of another name is the user's."""
    numbers = [name for name in names(attempt / "checkpoints") if name.isdecimal()]
    return [attempt / "checkpoints" / number for number in sorted(numbers, key=int)]


def manifests(attempts: Sequence[Location]) -> Iterator[tuple[Location, Checkpoint | None]]:
    """Yields each manifest's path and checkpoint, newest first, with None for a damaged one."""
    for attempt in reversed(attempts):
        for place in reversed(places(attempt)):
            path = place / MANIFEST
            content = read_if_there(path)
            if content is not None:
                yield path, _parsed(content)


def _parsed(content: bytes) -> Checkpoint | None:
    try:
        manifest = json.loads(content)
        if _digest(manifest["checkpoint"]) != manifest["sha256"]:
            return None
        return Checkpoint.model_validate(manifest["checkpoint"])
    except ValueError, KeyError, TypeError:
        return None


def _digest(content: Any) -> str:
    return hashlib.sha256(to_json(content)).hexdigest()


def _sha256(path: Location) -> str:
    with naming_file(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
