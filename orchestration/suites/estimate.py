"""What a suite will cost, from rates measured on one core of the machine in docs/performance.md."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...learners.settings import TD3Settings
from ..experiment import Experiment
from ..needs import Need, row_bytes, weights_of
from .planned import Launch

_STEP_SECONDS = {"ant": 1.5e-4, "point": 3e-5, "rooms": 8e-6, "outside": 1.5e-4}
_START_SECONDS = 5
_UPDATE_SECONDS = 2e-4  # besides the matrix products
_PRODUCTS_A_SECOND = 4e10  # multiplications
_TD3_PASSES, _DQN_PASSES = 11, 5  # over one network's weights, for each row of an update


@dataclass(frozen=True)
class Estimate:
    runs: int
    core_seconds: float
    disk_bytes: float
    largest: Need  # the most that one launch needs, with one collector a run


def estimate(launches: Sequence[Launch]) -> Estimate:
    costs: dict[int, tuple[float, float, Need]] = {}  # by configuration
    seconds = disk = 0.0
    for launch in launches:
        experiment = launch.configuration
        if id(experiment) not in costs:
            costs[id(experiment)] = _seconds(experiment), _bytes(experiment), sum(launch.needs(1).values(), Need())
        seconds += len(launch.runs) * costs[id(experiment)][0]
        disk += len(launch.runs) * costs[id(experiment)][1]
    needs = [need for *_, need in costs.values()]
    largest = Need(*(max((getattr(need, kind) for need in needs), default=0) for kind in ("cpus", "gpus", "memory")))
    return Estimate(sum(len(launch.runs) for launch in launches), seconds, disk, largest)


def _seconds(experiment: Experiment) -> float:
    s, task, method = experiment.settings, experiment.task, experiment.method
    evaluated = max(1, s.steps // s.eval_every) * s.eval_episodes * task.episode_steps * len(method.agents)
    seconds = _START_SECONDS + (s.steps * len(method.behaviours) + evaluated) * _STEP_SECONDS[task.family]
    for network in method.networks.values():
        passes = _TD3_PASSES if isinstance(network.settings, TD3Settings) else _DQN_PASSES
        update = _UPDATE_SECONDS + passes * weights_of(network) * network.settings.batch / _PRODUCTS_A_SECOND
        seconds += network.settings.owed(s.steps) * update
    return seconds


def _bytes(experiment: Experiment) -> float:
    """The episode log, and two checkpoints of three networks, each with a target and Adam's two moments."""
    s, method = experiment.settings, experiment.method
    kept = s.steps if s.keep_episodes else min(s.steps, 1.25 * s.replay_steps)
    weights = sum(map(weights_of, method.networks.values()))
    return row_bytes(experiment) * len(method.behaviours) * kept + 2 * 3 * 4 * 4 * weights
