"""Evaluations that run beside training, on snapshots of the weights."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from echelon.actors.collector import Collector
from echelon.core.arrays import Array
from echelon.core.remote import Call, Remote
from echelon.orchestration.training.own_metrics import lane_means
from echelon.policies.mlp import Weights
from echelon.runs.attempt import Attempt
from echelon.runs.checkpoints import Checkpoint, Groups
from echelon.runs.progress import Evaluation

Collectors = Sequence[Remote[Collector]]


@dataclass(frozen=True)
class Question:
    """A finished evaluation and its weights, on their way to a user's callback."""

    evaluation: Evaluation
    weights: Weights


@dataclass
class Reply:
    """What the callback has made of an evaluation."""

    metrics: dict[str, float] = field(default_factory=dict)
    stop: bool = False


Ask = Callable[[Question], Reply]


@dataclass(frozen=True)
class PendingEvaluation:
    """An evaluation whose lanes are being played."""

    agent: str
    weights: Weights
    calls: list[Call[Mapping[str, Array]]]

    @staticmethod
    def start(
        agent: str, weights: Weights, key: tuple[str, int], lanes: Sequence[range], workers: Collectors
    ) -> PendingEvaluation:
        """The episodes follow from `key`, which is a purpose and a number."""
        pairs = zip(lanes, cycle(workers))
        calls = [worker.call(Collector.evaluate, agent, weights, key, lane) for lane, worker in pairs]
        return PendingEvaluation(agent, weights, calls)

    def done(self) -> bool:
        return all(call.done() for call in self.calls)

    def outcomes(self) -> dict[str, float]:
        """Waits for the means over the episodes."""
        return lane_means([call.result() for call in self.calls])


class Evaluations:
    """An attempt's evaluations. It records them in order, and keeps the weights of each agent's best.

    With a callback to `ask`, each one is waited for in the round that starts it. So the round after which the callback
    stops the run does not depend on how fast the evaluators are.
    """

    def __init__(self, attempt: Attempt, lanes: Sequence[range], ask: Ask | None = None) -> None:
        self.stop_requested = False
        self._ask = ask
        self._attempt = attempt
        self._lanes = lanes
        self._pending: deque[tuple[int, PendingEvaluation]] = deque()  # each with its agent's steps
        self._best_weights: dict[str, Weights] = {}  # by `_moment`

    def latest_steps(self, agent: str) -> int:
        """Returns the steps of an agent's newest evaluation, finished or not."""
        for steps, pending in reversed(self._pending):
            if pending.agent == agent:
                return steps
        latest = self._attempt.highlights.latest.get(agent)
        return latest.steps if latest else 0

    def start(self, agent: str, steps: int, weights: Weights, workers: Collectors) -> None:
        self._pending.append((steps, PendingEvaluation.start(agent, weights, ("during", steps), self._lanes, workers)))

    def record(self, most_pending: int) -> None:
        """Records those that have finished, and waits until no more than `most_pending` are left."""
        if self._ask:
            most_pending = 0
        while self._pending and (len(self._pending) > most_pending or self._pending[0][1].done()):
            steps, pending = self._pending.popleft()
            evaluation = self._finished(steps, pending)
            self._attempt.add_evaluation(evaluation)
            if self._ask:
                self._take_reply(evaluation, self._ask(Question(evaluation, pending.weights)))
            self._best_weights[self._moment(pending.agent, steps)] = pending.weights
            wanted = {self._moment(best.agent, best.steps) for best in self._attempt.highlights.best.values()}
            self._best_weights = {moment: each for moment, each in self._best_weights.items() if moment in wanted}

    def replay_best(self, workers: Collectors) -> None:
        """The best of many scores is partly luck, so each agent's best weights are played again on fresh episodes."""
        started = []
        for agent in self._attempt.progress.agents:
            best = self._attempt.highlights.best.get(agent)
            if best and (weights := self._best_weights.get(self._moment(agent, best.steps))):
                pending = PendingEvaluation.start(agent, weights, ("best", best.steps), self._lanes, workers)
                started.append((best.steps, pending))
        self._attempt.progress.best = [self._finished(steps, pending) for steps, pending in started]

    def snapshots(self) -> dict[str, Groups]:
        """Returns the best weights and those of unfinished evaluations, by their names in a checkpoint."""
        best = {f"best.{moment}": weights for moment, weights in self._best_weights.items()}
        return best | {f"evaluation.{steps}.{pending.agent}": pending.weights for steps, pending in self._pending}

    def restore(self, checkpoint: Checkpoint, workers: Collectors) -> None:
        for name in checkpoint.arrays:
            match name.split("."):
                case "evaluation", steps, agent:
                    self.start(agent, int(steps), checkpoint.load(self._attempt.folder, name), workers)
                case "best", steps, table:
                    self._best_weights[f"{steps}.{table}"] = checkpoint.load(self._attempt.folder, name)

    def _take_reply(self, evaluation: Evaluation, reply: Reply) -> None:
        """The callback's rows go into the same checkpoint as the evaluation, so a resume has both or neither."""
        metrics = {f"callback/{evaluation.agent}/{name}": value for name, value in reply.metrics.items()}
        self._attempt.log(evaluation.steps, metrics)
        self.stop_requested |= reply.stop

    def _moment(self, agent: str, steps: int) -> str:
        """Agents that count the same table's steps are evaluated on the same weights."""
        return f"{steps}.{self._attempt.progress.agents[agent]}"

    def _finished(self, steps: int, pending: PendingEvaluation) -> Evaluation:
        outcomes = pending.outcomes()
        return Evaluation(agent=pending.agent, steps=steps, seconds=self._attempt.seconds, outcomes=outcomes)
