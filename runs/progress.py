"""How far a run has come. A checkpoint stores this, and `status` shows it."""

from __future__ import annotations

from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from .errors import InputError
from .folder import RunFolder, find_runs

SOLVED = 0.8
STATUS = "status.json"
State = Literal["waiting", "running", "interrupted", "done", "failed"]


class Evaluation(BaseModel):
    agent: str
    steps: int  # of the agent's table, when its weights were taken
    seconds: float  # when the result was in
    outcomes: dict[str, float]  # means over the episodes: "return", "success" if the task defines it, ...


class Progress(BaseModel):
    agents: dict[str, str]  # each agent's table. The run is about the first agent
    rounds: int = 0
    steps: dict[str, int]  # by table
    seconds: float = 0
    updates: dict[str, int] = {}  # by network
    rows_sampled: dict[str, dict[str, int]] = {}  # by network and table
    weights_sha256: str | None = None
    evaluations: list[Evaluation] = []

    @property
    def main_steps(self) -> int:
        return self.steps[next(iter(self.agents.values()))]

    def summary(self, agent: str) -> dict[str, Any]:
        evaluations = [evaluation for evaluation in self.evaluations if evaluation.agent == agent]
        latest = evaluations[-1].outcomes if evaluations else {}
        solved = next((e for e in evaluations if e.outcomes.get("success", 0) >= SOLVED), None)
        return {
            "steps": self.steps[self.agents[agent]],
            "success": latest.get("success"),
            "return": latest.get("return"),
            "solved_at_steps": solved.steps if solved else None,
            "solved_at_seconds": solved.seconds if solved else None,
        }


class Status(BaseModel):
    """An attempt's latest word, rewritten after every round."""

    state: State
    target_steps: int
    resumed_from_steps: int = 0
    error: str | None = None
    progress: Progress

    def summary(self) -> dict[str, Any]:
        agents = {agent: self.progress.summary(agent) for agent in self.progress.agents}
        return {
            **self.model_dump(exclude={"progress"}),
            **next(iter(agents.values())),
            **self.progress.model_dump(include={"seconds", "updates", "rows_sampled", "weights_sha256"}),
            "agents": agents,
        }


def read_status(folder: RunFolder) -> dict[str, Any]:
    """One run's entry in `echelon status --json`."""
    config = folder.config()
    assert config
    status = Status(state="waiting", target_steps=config["settings"]["steps"], progress=_nothing(config["agents"]))
    for attempt in reversed(folder.attempts()):
        try:
            status = Status.model_validate_json((attempt / STATUS).read_bytes())
            break
        except (OSError, ValueError):  # the attempt died before it spoke, or a power cut emptied the file
            status.state = "interrupted"
    if status.state == "running" and not folder.is_live():
        status.state = "interrupted"
    identity = {"path": str(folder.path), "seed": config["settings"]["seed"]}
    return {key: config[key] for key in ("method", "task", "repeatable")} | identity | status.summary()


def status(directory: str | PathLike[str]) -> list[dict[str, Any]]:
    """One entry for each run at or below a folder. One that cannot be read is listed as failed, with the reason."""
    entries = []
    for folder in find_runs(Path(directory).expanduser()):
        try:
            entries.append(read_status(folder))
        except (InputError, OSError) as error:
            unread = Status(state="failed", target_steps=0, error=str(error), progress=_nothing({"": ""}))
            unknown = dict.fromkeys(("method", "task", "repeatable", "seed")) | {"path": str(folder.path)}
            entries.append(unknown | unread.summary() | {"agents": {}})
    return entries


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def _nothing(agents: dict[str, str]) -> Progress:
    return Progress(agents=agents, steps=dict.fromkeys(agents.values(), 0))
