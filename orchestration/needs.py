"""What a run's workers need of a machine."""

from __future__ import annotations

from dataclasses import dataclass

import psutil

from .experiment import Experiment
from .limits import WORKER_BYTES, replay_bytes

_COLLECTORS_PER_EVALUATOR = 4  # evaluations add about a quarter to the steps
COLLECTORS_PER_DISPATCHER = 32  # a call takes about a thousandth of the time of an ant's lane
_TORCH_BYTES = 200e6
_LEARNERS_PER_GPU = 4


@dataclass(frozen=True)
class Need:
    cpus: float = 0
    gpus: float = 0
    memory: float = 0  # bytes

    def __add__(self, other: Need) -> Need:
        return Need(self.cpus + other.cpus, self.gpus + other.gpus, self.memory + other.memory)

    def __sub__(self, other: Need) -> Need:
        return Need(self.cpus - other.cpus, self.gpus - other.gpus, self.memory - other.memory)

    def __le__(self, other: Need) -> bool:
        return self.cpus <= other.cpus and self.gpus <= other.gpus and self.memory <= other.memory

    def __str__(self) -> str:
        return f"{self.cpus:,g} CPUs, {f'{self.gpus:,g} GPUs, ' if self.gpus else ''}{self.memory / 1e9:,.1f} GB"


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def evaluators(collectors: int) -> int:
    return -(-collectors // _COLLECTORS_PER_EVALUATOR)


def dispatchers(collectors: int) -> int:
    """Besides the driver, which calls a few collectors itself."""
    return -(-collectors // COLLECTORS_PER_DISPATCHER) * (collectors > COLLECTORS_PER_DISPATCHER)


def collectors_for(experiment: Experiment, cpus: int) -> int:
    """A collector for each lane, as far as the learners leave CPUs free."""
    s, method = experiment.settings, experiment.method
    return max(1, min(s.lanes * len(method.behaviours), cpus - len(method.learners) * _learner_cpus(experiment)))


def _learner_cpus(experiment: Experiment) -> int:
    """On-policy learners take turns with the collectors, and use theirs."""
    return 0 if experiment.method.on_policy else experiment.settings.threads


def crew_needs(experiment: Experiment, collectors: int, shards: int) -> dict[str, Need]:
    """By worker. Shards, evaluators and dispatchers are idle most of the time, and reserve no CPU."""
    s, method = experiment.settings, experiment.method
    shard = Need(memory=WORKER_BYTES + replay_bytes(s, experiment.task, method) / shards)
    learner = Need(_learner_cpus(experiment), (s.device == "cuda") / _LEARNERS_PER_GPU, WORKER_BYTES + _TORCH_BYTES)
    return {
        **{f"learner-{name}": learner for name in method.learners},
        **{f"shard-{i}": shard for i in range(shards)},
        **{f"collector-{i}": Need(1, 0, WORKER_BYTES) for i in range(collectors)},
        **{f"evaluator-{i}": Need(memory=WORKER_BYTES) for i in range(evaluators(collectors))},
        **{f"dispatcher-{i}": Need(memory=WORKER_BYTES) for i in range(dispatchers(collectors))},
    }
