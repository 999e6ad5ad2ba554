"""The run folder: where things lie, and which attempt is the newest."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel, Field, ValidationError

from .errors import InputError
from .stores import PARTIAL, Location, each, write

FORMAT = 1
CONFIG = "run.json"
JOB_LOCK = "job.lock"
LOCK = "run.lock"


class _Settings(BaseModel):
    seed: int
    steps: int


class _Config(BaseModel):
    """What readers of run.json rely on."""

    method: str
    task: str
    settings: _Settings
    sources: dict[str, str] | None
    agents: dict[str, str] = Field(min_length=1)
    repeatable: bool
    reach: float | None


def to_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


@dataclass(frozen=True)
class RunFolder:
    path: Location

    def config(self) -> dict[str, Any] | None:
        """The experiment that this folder holds, or None if it is free for a new one."""
        file = self.path / CONFIG
        if not file.is_file():
            names = {path.name for path in self.path.iterdir()} if self.path.is_dir() else set()
            if CONFIG not in names:  # or another job has just made it
                if self.path.is_file() or any(not name.endswith((LOCK, JOB_LOCK, PARTIAL)) for name in names):
                    raise InputError(f"{self.path} is neither a run nor an empty folder")
                return None
        try:
            config = json.loads(file.read_bytes())
            newer = config["format"] > FORMAT
            if not newer:
                _Config.model_validate(config)
        except ValidationError as error:
            keys = ", ".join(".".join(map(str, each["loc"])) for each in error.errors())
            raise InputError(f"{file} is damaged: it lacks a valid {keys}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, or is not Echelon's: {error!r}") from error
        if newer:
            raise InputError(f"{file} has format {config['format']}, and this release reads {FORMAT}; upgrade Echelon")
        return config

    def stored(self) -> dict[str, Any]:
        """The config of a run that is known to have been here."""
        if not (config := self.config()):
            raise InputError(f"{self.path} has been deleted")
        return config

    def create(self, config: dict[str, Any]) -> None:
        try:
            write(self.path / CONFIG, to_json({"format": FORMAT, **config}))
            if isinstance(self.path, Path):
                (self.path / LOCK).touch()
            else:
                write(self.path / LOCK, b"")
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror or error}") from error

    def attempts(self) -> list[Location]:
        """The attempts' folders, oldest first."""
        found: list[Location] = [path for path in self.path.glob("attempts/*") if path.name.isdecimal()]
        return sorted(found, key=lambda path: int(path.name))

    def attempt(self, number: int) -> Location:
        return self.path / "attempts" / f"{number:04d}"

    def newest_attempt(self) -> int:
        return max((int(attempt.name) for attempt in self.attempts()), default=0)

    def lock(self, seconds: float) -> BaseFileLock | None:
        """The lock of a folder on a disk, unless another process has it. The system frees it when its holder ends."""
        assert isinstance(self.path, Path)
        lock = FileLock(self.path / LOCK, thread_local=False)
        try:
            lock.acquire(timeout=seconds)
        except Timeout:
            return None
        return lock

    def is_locked(self) -> bool:
        if not isinstance(self.path, Path):
            return False
        try:
            if lock := self.lock(seconds=0):
                lock.release()
        except OSError:  # a read-only copy
            return False
        return lock is None


def find_runs(directory: Location) -> list[RunFolder]:
    """Every run at or below a folder."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder")
    runs, level = [], [directory]
    while level:
        below = []
        for folder, (is_run, folders) in zip(level, each(_look, level, directory), strict=True):
            runs += [RunFolder(folder)] * is_run
            below += folders
        level = below
    return sorted(runs, key=lambda run: run.path.parts)


def _look(folder: Location) -> tuple[bool, list[Location]]:
    """Whether a folder is a run, and if not, the folders in it."""
    names = {path.name for path in folder.glob("*")}
    if CONFIG in names and names & {LOCK, "attempts"}:
        return True, []
    return False, [path for path in folder.glob("*/") if not (isinstance(path, Path) and path.is_symlink())]
