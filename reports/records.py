"""What a report knows of each run."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from echelon.actors.visits import cell_size
from echelon.core.errors import InputError
from echelon.core.settings import flatten
from echelon.core.storage import Location, absolute, each, relative
from echelon.reports.visits import Grids, read_visits
from echelon.runs.folder import RunFolder, find_runs
from echelon.runs.identity import INCIDENTAL
from echelon.runs.progress import Evaluation
from echelon.runs.revision import Origin, changes
from echelon.runs.status import status_with_history

SLACK = 0.02  # runs stop on whole rounds, so steps this close count as equal


@dataclass(eq=False)
class Run:
    name: str
    state: str
    note: str = ""  # why it failed, or why it is not counted
    method: str = ""  # empty if the run cannot be read
    task: str = ""
    seed: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # by dotted key
    task_settings: dict[str, Any] = field(default_factory=dict)
    agents: dict[str, str] = field(default_factory=dict)  # each agent's table
    steps: int = 0
    target_steps: int = 0
    seconds: float = 0
    complete: bool = False  # it has every evaluation that the report asks of it
    evaluations: list[Evaluation] = field(default_factory=list)
    best: list[Evaluation] = field(default_factory=list)  # on fresh episodes
    visits: Grids = field(default_factory=dict)
    cell: float = 0  # the side of a cell of `visits`
    origins: list[Origin] = field(default_factory=list)  # none until it has trained

    @property
    def revision(self) -> str:
        """Of the learning code that trained it, such as "1", or "1+2" if that changed on the way."""
        return "+".join(dict.fromkeys(str(origin.revision) for origin in self.origins))

    @property
    def precedence(self) -> tuple[Any, ...]:
        """Of runs with the same settings and seed, the one with the highest counts: that of the newest code."""
        if not self.origins:
            return ()
        first, last = self.origins[0], self.origins[-1]
        # Among runs that recorded no revision, those that recorded their kernels are the newer ones.
        return first.revision, last.revision, first.kernels is not None, self.steps, first.started


def read_runs(top: Location, limit: int | None = None) -> list[Run]:
    """Every run at or below a folder, up to `limit` steps. One that cannot be read counts as failed."""

    def read(folder: RunFolder) -> Run:
        name = printable(relative(folder.path, top) or absolute(top).name)
        try:
            return _read(folder, name, limit)
        except (InputError, OSError) as error:
            return Run(name, "failed", printable(str(error)))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            return Run(name, "failed", f"run.json is damaged: {error!r}")

    if not (folders := find_runs(top)):
        raise InputError(f"there are no runs in {top}")
    return each(read, folders, top)


def _read(folder: RunFolder, name: str, limit: int | None) -> Run:
    config = folder.stored()
    status = status_with_history(folder, config)
    progress, settings = status.progress, dict(config["settings"])
    task_settings = {
        key: value
        for key, value in _flatten(settings.pop("task", {})).items()
        if value is not None and f"task.{key}" not in INCIDENTAL
    }
    if config["sources"]:
        settings["source"] = digest(config["sources"])

    def within(evaluations: list[Evaluation]) -> list[Evaluation]:
        return [each for each in evaluations if not limit or each.steps <= limit * (1 + SLACK)]

    reached = {each.agent for each in progress.evaluations if limit and each.steps >= limit * (1 - SLACK)}
    return Run(
        name=name,
        state=status.state,
        note=" ".join([*filter(None, [status.error]), *changes(progress.origins)]),
        method=str(config["method"]),
        task=str(config["task"]),
        seed=int(settings["seed"]),
        settings=_flatten(settings),
        task_settings=task_settings,
        agents=dict(config["agents"]),
        steps=progress.main_steps,
        target_steps=status.target_steps,
        seconds=progress.seconds,
        complete=status.state == "done" or reached >= set(progress.agents),
        evaluations=within(progress.evaluations),
        best=within(progress.best),
        origins=progress.origins,
        visits=read_visits(folder) if config["reach"] else {},
        cell=cell_size(config["reach"] or 0),
    )


def _flatten(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: _hashable(value) for key, value in flatten(settings)}


def _hashable(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return json.dumps(value, sort_keys=True) if isinstance(value, dict) else value


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]


def printable(path: str) -> str:
    """A file's name need not be UTF-8."""
    return path.encode(errors="replace").decode()
