"""Evaluations that run beside training, on snapshots of the weights."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from ..actors.collector import mean_outcomes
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
    def __init__(self, attempt: Attempt, lanes: Sequence[range]) -> None:
        self._attempt, self._lanes = attempt, lanes
        self._pending: deque[_Pending] = deque()
        self._best: dict[str, Weights] = {}  # of evaluations that are some agent's best, by their moment

    def latest_steps(self, agent: str) -> int:
        """The steps of an agent's newest evaluation, finished or not."""
        begun: list[Evaluation | _Pending] = [*self._attempt.highlights.latest.values(), *self._pending]
        return next((each.steps for each in reversed(begun) if each.agent == agent), 0)

    def begin(self, agent: str, steps: int, weights: Weights, workers: Sequence[Remote]) -> None:
        self._pending.append(self._begun(agent, steps, weights, workers, "during"))

    def record(self, most_pending: int) -> None:
        """Record those that have finished, in order, and wait until no more than `most_pending` are left."""
        while self._pending and (len(self._pending) > most_pending or all(c.done() for c in self._pending[0].lanes)):
            first = self._pending.popleft()
            self._attempt.add_evaluation(self._finished(first))
            self._best[self._moment(first.agent, first.steps)] = first.weights
            wanted = {self._moment(*best) for best in self._best_steps().items()}
            self._best = {moment: weights for moment, weights in self._best.items() if moment in wanted}

    def check_best(self, workers: Sequence[Remote]) -> None:
        """The best of many scores is partly luck, so play each agent's best weights again on fresh episodes."""
        progress = self._attempt.progress
        bests = [(*best, self._best.get(self._moment(*best))) for best in self._best_steps().items()]
        begun = [self._begun(agent, steps, weights, workers, "best") for agent, steps, weights in bests if weights]
        progress.best = [self._finished(each) for each in begun]

    def snapshots(self) -> dict[str, Groups]:
        """The best weights, and those of unfinished evaluations, which a checkpoint keeps so that none is lost."""
        best = {f"best.{moment}": weights for moment, weights in self._best.items()}
        return best | {f"evaluation.{each.steps}.{each.agent}": each.weights for each in self._pending}

    def resume(self, workers: Sequence[Remote]) -> None:
        checkpoint, folder = self._attempt.checkpoint, self._attempt.folder
        assert checkpoint
        for name in checkpoint.arrays:
            match name.split("."):
                case "evaluation", steps, agent:
                    self.begin(agent, int(steps), checkpoint.load(folder, name), workers)
                case "best", steps, table:
                    self._best[f"{steps}.{table}"] = checkpoint.load(folder, name)

    def _best_steps(self) -> dict[str, int]:
        best = self._attempt.highlights.best
        return {agent: best[agent].steps for agent in self._attempt.progress.agents if agent in best}

    def _moment(self, agent: str, steps: int) -> str:
        """Agents that count the same table's steps are evaluated on the same weights."""
        return f"{steps}.{self._attempt.progress.agents[agent]}"

    def _begun(self, agent: str, steps: int, weights: Weights, workers: Sequence[Remote], purpose: str) -> _Pending:
        lanes = zip(self._lanes, cycle(workers))
        calls = [worker.call("evaluate", agent, weights, (purpose, steps), lane) for lane, worker in lanes]
        return _Pending(agent, steps, weights, calls)

    def _finished(self, pending: _Pending) -> Evaluation:
        outcomes = mean_outcomes([lane.result() for lane in pending.lanes])
        return Evaluation(agent=pending.agent, steps=pending.steps, seconds=self._attempt.seconds, outcomes=outcomes)
