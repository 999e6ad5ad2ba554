"""What a suite will cost, from rates measured on one core of the machine in docs/performance.md."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from echelon.envs.registry import kind_of
from echelon.learners.settings import TD3Settings
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.needs import row_bytes, weights_of
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.supervision.launch import Launch

_START_SECONDS = 5
_UPDATE_SECONDS = 2e-4  # besides the matrix products
_PRODUCTS_A_SECOND = 4e10  # multiplications
_TD3_PASSES, _DQN_PASSES = 11, 5  # over one network's weights, for each row of an update


@dataclass(frozen=True)
class Estimate:
    runs: int
    core_seconds: float
    disk_bytes: float
    largest: Resources  # the most that one launch needs, with one collector a run


def estimate(launches: Sequence[Launch]) -> Estimate:
    costs: dict[int, tuple[float, float, Resources]] = {}  # by configuration
    seconds = disk = 0.0
    for launch in launches:
        experiment = launch.configuration
        if id(experiment) not in costs:
            costs[id(experiment)] = _seconds(experiment), _bytes(experiment), sum(launch.needs(1).values(), Resources())
        seconds += len(launch.runs) * costs[id(experiment)][0]
        disk += len(launch.runs) * costs[id(experiment)][1]
    needs = [need for *_, need in costs.values()]
    largest = Resources(
        *(max((getattr(need, kind) for need in needs), default=0) for kind in ("cpus", "gpus", "memory"))
    )
    return Estimate(sum(len(launch.runs) for launch in launches), seconds, disk, largest)


def _seconds(experiment: Experiment) -> float:
    s, task, method = experiment.settings, experiment.task, experiment.method
    evaluated = max(1, s.steps // s.eval_every) * s.eval_episodes * task.episode_steps * len(method.agents)
    seconds = _START_SECONDS + (s.steps * len(method.behaviours) + evaluated) * kind_of(task.name).step_seconds(task)
    for network in method.networks.values():
        passes = _TD3_PASSES if isinstance(getattr(network.settings, "algorithm", None), TD3Settings) else _DQN_PASSES
        update = _UPDATE_SECONDS + passes * weights_of(network) * network.settings.batch / _PRODUCTS_A_SECOND
        seconds += network.settings.owed(s.steps) * update
    return seconds


def _bytes(experiment: Experiment) -> float:
    """The episode log, and two checkpoints of three networks, each with a target and Adam's two moments."""
    s, method = experiment.settings, experiment.method
    kept = s.steps if s.keep_episodes else min(s.steps, 1.25 * s.table_capacity)
    weights = sum(map(weights_of, method.networks.values()))
    return row_bytes(experiment) * len(method.behaviours) * kept + 2 * 3 * 4 * 4 * weights
