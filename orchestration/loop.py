"""The run loop. It is the same for every method and placement.

In round k the learners train on all episodes before k, while the collectors play round k with the weights
from round k − 1. A run ends with the learners' half of one more round, so that every step has had its updates.
With an on-policy network the collectors wait for the learners, and play with the weights of round k.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import cycle

import numpy as np

from ..actors.collector import Receipt, evaluation_lanes, mean_outcomes
from ..actors.visits import NO_VISITS, tallied
from ..learners.learner import Learned
from ..policies.mlp import Weights
from ..replay.index import TableIndex
from ..replay.remote import Call
from ..runs.attempt import Attempt
from ..runs.checkpoints import serialise
from .crew import Crew
from .dispatch import Lane, split
from .evaluations import Evaluations
from .experiment import Experiment

_MOST_PENDING = 2  # evaluations of one agent, after which training waits for them


class Loop:
    def __init__(self, experiment: Experiment, crew: Crew, attempt: Attempt) -> None:
        self._settings, self._method = experiment.settings, experiment.method
        self._crew, self._attempt, self._progress = crew, attempt, attempt.progress
        self._evaluations = Evaluations(attempt, evaluation_lanes(experiment.task, self._settings.eval_episodes))
        self._tables = {table: TableIndex() for table in self._method.tables}
        self._visits = dict.fromkeys(self._tables, NO_VISITS)
        self._weights: Weights = {}  # the newest
        self._acting: Weights = {}  # those that the next round is played with

    def run(self, on_round: Callable[[], None], stop: Callable[[], bool]) -> bool:
        """Train to the end, or until `stop` says so. Returns whether the run is finished."""
        if self._attempt.checkpoint:
            self._restore()
        else:
            self._take(self._learn())
            self._acting = self._weights
        saved = time.monotonic()
        while self._progress.main_steps < self._settings.steps:
            if stop():
                self._save_new_rounds()
                return False
            if time.monotonic() - saved >= self._settings.checkpoint_seconds:
                saved = time.monotonic()
                self._save_new_rounds()
            self._stages()
            self._round()
            on_round()
        self._stages()
        self._take(self._learn())
        self._evaluate(every=1)
        self._evaluations.record(most_pending=0)
        self._evaluations.check_best([*self._crew.collectors, *self._crew.evaluators])
        self._attempt.log(self._progress.main_steps, {f"speed/cpu/{k}": v for k, v in self._crew.busy().items()})
        self._progress.finished = True
        self._save()
        return True

    def _round(self) -> None:
        progress, s, began = self._progress, self._settings, time.monotonic()
        learning, updates, tables = self._learn(), 0, self._method.behaviours
        if self._method.on_policy:
            learning, updates = {}, self._take(learning)
            self._acting = self._weights
        firsts = {table: self._tables[table].first_key for table in tables}
        lanes = [Lane(t, progress.rounds, i, progress.steps[t], firsts[t]) for t in tables for i in range(s.lanes)]
        receipts = self._crew.dispatcher.send(lanes, self._acting)
        updates += self._take(learning)
        self._acting = self._weights
        self._evaluate(s.eval_every)
        steps = sum(map(self._count, tables, split(receipts(), [1] * len(tables))))
        progress.rounds += 1
        seconds = time.monotonic() - began
        self._attempt.log(progress.main_steps, {"speed/steps": steps / seconds, "speed/updates": updates / seconds})
        self._evaluations.record(_MOST_PENDING * len(self._method.agents))

    def _stages(self) -> None:
        """Play the stages that are due. They are no round, so they leave the rounds' random numbers as they are."""
        steps, stages = self._progress.steps, self._method.stages.items()
        if due := [table for table, stage in stages if not steps[table] and stage.after <= self._progress.main_steps]:
            self._take(self._learn())
            pairs = zip(due, cycle(self._crew.collectors))
            calls = [
                collector.call("stage", table, self._weights, self._attempt.folder.path) for table, collector in pairs
            ]
            for table, call in zip(due, calls, strict=True):
                self._count(table, [call.result()])

    def _learn(self) -> dict[str, Call]:
        tables, steps = dict(self._tables), dict(self._progress.steps)
        return {name: learner.call("learn", tables, steps) for name, learner in self._crew.learners.items()}

    def _take(self, learning: Mapping[str, Call]) -> int:
        """Wait for the learners, and return how many updates they did."""
        progress, before = self._progress, sum(self._progress.updates.values())
        for name, call in learning.items():
            learned: Learned = call.result()
            self._weights = {**self._weights, **learned.weights}
            progress.updates |= learned.updates
            progress.rows_sampled |= learned.rows_sampled
            if learned.metrics:
                metrics = {f"learn/{metric}": value for metric, value in learned.metrics.items()}
                self._attempt.log(progress.main_steps, metrics | {f"wait/{name}": learned.waited})
        progress.weights_sha256 = hashlib.sha256(serialise(self._weights)).hexdigest()
        return sum(progress.updates.values()) - before

    def _count(self, table: str, receipts: Sequence[Receipt]) -> int:
        """Add a round's lanes to their table, and return their steps."""
        self._tables[table] = self._tables[table].after([r.block for r in receipts], self._settings.replay_steps)
        steps = sum(receipt.block.steps for receipt in receipts)
        self._progress.steps[table] += steps
        metrics = mean_outcomes([receipt.outcomes for receipt in receipts]) | {
            "replay_steps": self._tables[table].steps
        }
        self._visits[table] = tallied(np.concatenate([self._visits[table], *(r.visits for r in receipts)]))
        if len(self._visits[table]):
            metrics["cells_visited"] = len(self._visits[table])
        self._attempt.log(self._progress.steps[table], {f"collect/{table}/{k}": v for k, v in metrics.items()})
        return steps

    def _evaluate(self, every: int) -> None:
        """Begin the evaluations that are due. The last ones have the idle collectors too."""
        finished = self._progress.main_steps >= self._settings.steps
        workers = [*(self._crew.collectors if finished else []), *self._crew.evaluators]
        for name, agent in self._method.agents.items():
            steps = self._progress.steps[agent.table]
            if steps // every > self._evaluations.latest_steps(name) // every:
                self._evaluations.begin(name, steps, self._weights, workers)

    def _save_new_rounds(self) -> None:
        checkpoint = self._attempt.checkpoint
        if checkpoint is None or checkpoint.progress.rounds < self._progress.rounds:
            self._save()

    def _save(self) -> None:
        if self._method.on_policy:  # its round is in no log, so it has to be learned first
            self._take(self._learn())
        self._attempt.check_newest()
        logs = [shard.call("seal") for shard in self._crew.shards]
        states = {name: learner.call("state") for name, learner in self._crew.learners.items()}
        tables = {
            table: {"blocks": index.blocks, "visits": self._visits[table]} for table, index in self._tables.items()
        }
        self._attempt.commit(
            arrays={
                "weights": self._weights,
                "acting": self._acting,
                "tables": tables,
                **{f"learner.{name}": call.result() for name, call in states.items()},
                **self._evaluations.snapshots(),
            },
            logs=[log for call in logs for log in call.result()],
            first_keys={t: 0 if self._settings.keep_episodes else index.first_key for t, index in self._tables.items()},
        )

    def _restore(self) -> None:
        checkpoint, folder = self._attempt.checkpoint, self._attempt.folder
        assert checkpoint
        self._weights, self._acting = checkpoint.load(folder, "weights"), checkpoint.load(folder, "acting")
        calls = [
            learner.call("restore", checkpoint.load(folder, f"learner.{name}"))
            for name, learner in self._crew.learners.items()
        ]
        for table, arrays in checkpoint.load(folder, "tables").items():
            index = self._tables[table] = TableIndex(arrays["blocks"])
            self._visits[table] = arrays["visits"]
            segments = [s for s in checkpoint.episodes if s.table == table and s.last_key >= index.first_key]
            paths = [folder.path / segment.file.path for segment in segments]
            calls += [shard.call("restore", table, paths, index.first_key) for shard in self._crew.shards]
        for call in calls:
            call.result()
        self._evaluations.resume(self._crew.evaluators)
