"""Evaluations that run beside training, on snapshots of the weights."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from ..actors.collector import evaluation_lanes, mean_outcomes
from ..policies.mlp import Weights
from ..replay.remote import Call, Remote
from ..runs.attempt import Attempt
from ..runs.checkpoints import Groups
from ..runs.progress import Evaluation


@dataclass(frozen=True)
class _Pending:
    agent: str
    steps: int
    weights: Weights
    lanes: list[Call]


class Evaluations:
    def __init__(self, attempt: Attempt, episodes: int) -> None:
        self._attempt, self._episodes = attempt, episodes
        self._pending: deque[_Pending] = deque()

    def latest_steps(self, agent: str) -> int:
        """The steps of an agent's newest evaluation, finished or not."""
        begun: list[Evaluation | _Pending] = [*self._attempt.progress.evaluations, *self._pending]
        return next((each.steps for each in reversed(begun) if each.agent == agent), 0)

    def begin(self, agent: str, steps: int, weights: Weights, workers: Sequence[Remote]) -> None:
        lanes = zip(evaluation_lanes(self._episodes), cycle(workers))
        calls = [worker.call("evaluate", agent, weights, ("during", steps), lane) for lane, worker in lanes]
        self._pending.append(_Pending(agent, steps, weights, calls))

    def record(self, most_pending: int) -> None:
        """Record those that have finished, in order, and wait until no more than `most_pending` are left."""
        while self._pending and (len(self._pending) > most_pending or all(c.done() for c in self._pending[0].lanes)):
            first = self._pending[0]
            outcomes = mean_outcomes([lane.result() for lane in first.lanes])
            evaluation = Evaluation(
                agent=first.agent, steps=first.steps, seconds=self._attempt.seconds, outcomes=outcomes
            )
            self._attempt.progress.evaluations.append(evaluation)
            self._attempt.log(first.steps, {f"eval/{first.agent}/{name}": value for name, value in outcomes.items()})
            self._pending.popleft()

    def snapshots(self) -> dict[str, Groups]:
        """The weights of unfinished evaluations, which a checkpoint keeps so that none is lost."""
        return {f"evaluation.{each.steps}.{each.agent}": each.weights for each in self._pending}

    def resume(self, workers: Sequence[Remote]) -> None:
        checkpoint = self._attempt.checkpoint
        assert checkpoint
        for name in checkpoint.arrays:
            if name.startswith("evaluation."):
                _, steps, agent = name.split(".")
                self.begin(agent, int(steps), checkpoint.load(self._attempt.folder, name), workers)
