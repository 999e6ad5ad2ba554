"""How far a run has come. A checkpoint stores this, and `status` shows it."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from pydantic import BaseModel, model_validator

from echelon.runs.revision import Origin

SOLVED = 0.8  # the success at which a task counts as solved


class Evaluation(BaseModel):
    agent: str
    steps: int  # of the agent's table, when its weights were taken
    seconds: float  # when the result was in
    outcomes: dict[str, float]  # means over the episodes: "return", "success" if the task defines it, ...


class Highlights:
    """Each agent's latest, best and first solved evaluation, kept current at a cost that does not grow."""

    def __init__(self, evaluations: Iterable[Evaluation]) -> None:
        self.latest: dict[str, Evaluation] = {}
        self.best: dict[str, Evaluation] = {}  # by success, then by return, and of equal ones the latest
        self.first_solved: dict[str, Evaluation] = {}
        for evaluation in evaluations:
            self.add(evaluation)

    def add(self, evaluation: Evaluation) -> None:
        agent = evaluation.agent
        self.latest[agent] = evaluation
        if agent not in self.best or _rank(evaluation) >= _rank(self.best[agent]):
            self.best[agent] = evaluation
        if evaluation.outcomes.get("success", 0) >= SOLVED:
            self.first_solved.setdefault(agent, evaluation)

    def for_summary(self) -> list[Evaluation]:
        """Returns the few evaluations that give the same `Progress.summary` as all of them."""
        return [*self.first_solved.values(), *self.latest.values()]


def _rank(evaluation: Evaluation) -> tuple[float, float]:
    return evaluation.outcomes.get("success", 0), evaluation.outcomes.get("return", 0)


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
    finished: bool = False  # every step has had its updates, and the last evaluations are in
    origins: list[Origin] = []

    @model_validator(mode="after")
    def _consistent(self) -> Progress:
        if not (self.agents and self.steps.keys() >= set(self.agents.values())):
            raise ValueError("an agent's table has no steps")
        if self.best:  # older runs do not say that they are finished
            self.finished = True
        return self

    @staticmethod
    def none(agents: dict[str, str]) -> Progress:
        return Progress(agents=agents, steps=dict.fromkeys(agents.values(), 0))

    @property
    def main_steps(self) -> int:
        return self.steps[next(iter(self.agents.values()))]

    def has_finished(self, steps: int) -> bool:
        return self.finished and self.main_steps >= steps

    def with_evaluations(self, evaluations: Iterable[Evaluation]) -> Progress:
        """Returns an independent copy that has these evaluations. They never change, so they are not copied."""
        copy = self.model_copy(update={"evaluations": []}).model_copy(deep=True)
        copy.evaluations = list(evaluations)
        return copy

    def summary(self, agent: str) -> dict[str, Any]:
        highlights = Highlights(self.evaluations)
        latest = highlights.latest[agent].outcomes if agent in highlights.latest else {}
        solved = highlights.first_solved.get(agent)
        return {
            "steps": self.steps[self.agents[agent]],
            "success": latest.get("success"),
            "return": latest.get("return"),
            "solved_at_steps": solved.steps if solved else None,
            "solved_at_seconds": solved.seconds if solved else None,
        }


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
