"""The run folder: where things lie, who may write, and how a file is written."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .errors import InputError

FORMAT = 1
CONFIG = "run.json"
_KEYS = {"method", "task", "settings", "sources", "agents", "repeatable", "reach"}
_LOCK = "run.lock"
_PARTIAL = ".partial"
_LOCK_SECONDS = 0.5  # a reader holds the lock for an instant to see whether the run is live


def write(path: Path, data: bytes, durable: bool = True) -> None:
    """Write a file whole or not at all. A durable one also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + _PARTIAL)
    with partial.open("wb") as file:
        file.write(data)
        if durable:
            file.flush()
            os.fsync(file.fileno())
    partial.replace(path)


def to_json(value: Any) -> bytes:
    return json.dumps(value, indent=1, allow_nan=False).encode()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def config(self) -> dict[str, Any] | None:
        """The experiment that this folder holds, or None if it is free for a new one."""
        file = self.path / CONFIG
        if not file.is_file():
            ours = (_LOCK, CONFIG + _PARTIAL)
            if self.path.exists() and (self.path.is_file() or any(p.name not in ours for p in self.path.iterdir())):
                raise InputError(f"{self.path} is neither a run nor an empty folder")
            return None
        try:
            config = json.loads(file.read_bytes())
            newer = config["format"] > FORMAT
            missing = [] if newer else sorted(_KEYS - config.keys())
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, or is not Echelon's: {error!r}") from error
        if newer:
            raise InputError(f"{file} has format {config['format']}, and this release reads {FORMAT}; upgrade Echelon")
        if missing:
            raise InputError(f"{file} is damaged: it lacks {', '.join(missing)}")
        return config

    def create(self, config: dict[str, Any]) -> None:
        write(self.path / CONFIG, to_json({"format": FORMAT, **config}))

    def attempts(self) -> list[Path]:
        """The attempts' folders, oldest first."""
        return sorted((p for p in self.path.glob("attempts/*") if p.name.isdecimal()), key=lambda p: int(p.name))

    def new_attempt(self) -> Path:
        """A folder that no earlier attempt, dead or alive, writes to. Call it with the lock held."""
        number = max((int(attempt.name) for attempt in self.attempts()), default=0) + 1
        attempt = self.path / "attempts" / f"{number:04d}"
        attempt.mkdir(parents=True)
        return attempt

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the run's only writer. The system frees the lock however this process ends."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(self.path / _LOCK).acquire(timeout=_LOCK_SECONDS)
        except Timeout:
            raise InputError(f"another process is training {self.path}; stop it, or choose another --out") from None
        except OSError as error:
            raise InputError(f"cannot write to {self.path}: {error.strerror}") from error
        with lock:
            yield

    def is_live(self) -> bool:
        try:
            with FileLock(self.path / _LOCK, timeout=0):
                return False
        except Timeout:
            return True
        except OSError:  # a read-only copy
            return False


def find_runs(directory: Path) -> list[RunFolder]:
    """Every run at or below a folder."""
    if not directory.is_dir():
        raise InputError(f"{directory} is not a folder")
    runs = []
    for parent, folders, files in os.walk(directory):
        if CONFIG in files and (_LOCK in files or "attempts" in folders):
            runs.append(RunFolder(Path(parent)))
            folders.clear()
    return sorted(runs, key=lambda run: run.path)
