"""How far a run has come. A checkpoint stores this, and `status` shows it."""

from __future__ import annotations

import time
from datetime import timedelta
from typing import Any, Literal

from pydantic import BaseModel, model_validator

from .errors import InputError
from .folder import RunFolder, find_runs
from .stores import Where, each, locate, write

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
    best: list[Evaluation] = []  # at the end, each agent's best weights on fresh episodes

    @model_validator(mode="after")
    def _consistent(self) -> Progress:
        if not (self.agents and self.steps.keys() >= set(self.agents.values())):
            raise ValueError("an agent's table has no steps")
        return self

    @staticmethod
    def none(agents: dict[str, str]) -> Progress:
        return Progress(agents=agents, steps=dict.fromkeys(agents.values(), 0))

    @property
    def main_steps(self) -> int:
        return self.steps[next(iter(self.agents.values()))]

    def best_steps(self) -> dict[str, int]:
        """Those of each agent's best evaluation: by success, then by return, and of equal ones the latest."""
        ranked = sorted(self.evaluations, key=lambda each: (each.outcomes.get("success", 0), each.outcomes["return"]))
        steps = {each.agent: each.steps for each in ranked}
        return {agent: steps[agent] for agent in self.agents if agent in steps}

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
    alive_until: float | None = None  # Unix time, for an attempt that holds no file lock
    progress: Progress

    def reached(self, steps: int) -> bool:
        return self.state == "done" and self.progress.main_steps >= steps

    def summary(self) -> dict[str, Any]:
        agents = {agent: self.progress.summary(agent) for agent in self.progress.agents}
        return {
            **self.model_dump(exclude={"progress", "alive_until"}),
            **next(iter(agents.values())),
            **self.progress.model_dump(include={"seconds", "updates", "rows_sampled", "weights_sha256"}),
            "agents": agents,
        }


def stored_status(folder: RunFolder, config: dict[str, Any]) -> Status:
    """The word of the newest attempt that has spoken."""
    status = Status(state="waiting", target_steps=config["settings"]["steps"], progress=Progress.none(config["agents"]))
    for attempt in reversed(folder.attempts()):
        try:
            status = Status.model_validate_json((attempt / STATUS).read_bytes())
            break
        except (FileNotFoundError, ValueError):  # the attempt died before it spoke, or a power cut emptied the file
            status.state = "interrupted"
    if status.state == "running" and not (
        time.time() < status.alive_until if status.alive_until else folder.is_locked()
    ):
        status.state = "interrupted"
    return status


def close_attempt(folder: RunFolder, number: int, status: Status, state: State, error: str | None) -> None:
    """Record how an attempt ended on its behalf, since it may have died."""
    closed = status.model_copy(update={"state": state, "error": error})
    write(folder.attempt(number) / STATUS, closed.model_dump_json().encode())


def read_status(folder: RunFolder) -> dict[str, Any]:
    """One run's entry in `echelon status --json`."""
    config = folder.stored()
    identity = {"path": str(folder.path), "seed": config["settings"]["seed"]}
    summary = stored_status(folder, config).summary()
    return {key: config[key] for key in ("method", "task", "repeatable")} | identity | summary


def status_entry(folder: RunFolder) -> dict[str, Any]:
    """A run that cannot be read is listed as failed, with the reason."""
    try:
        return read_status(folder)
    except (InputError, OSError) as error:
        unread = Status(state="failed", target_steps=0, error=str(error), progress=Progress.none({"": ""}))
        unknown = dict.fromkeys(("method", "task", "repeatable", "seed")) | {"path": str(folder.path)}
        return unknown | unread.summary() | {"agents": {}}


def status(directory: Where) -> list[dict[str, Any]]:
    """One entry for each run at or below a folder."""
    top = locate(directory)
    return each(status_entry, find_runs(top), top)


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
