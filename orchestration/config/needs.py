"""What a run's workers need of a machine."""

from __future__ import annotations

from itertools import pairwise

from echelon.learners.network import Network
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.placement.resources import Resources

WORKER_BYTES = 150e6
_COLLECTORS_PER_EVALUATOR = 4  # evaluations add about a quarter to the steps
COLLECTORS_PER_DISPATCHER = 32  # a call takes about a thousandth of the time of an ant's lane
_TORCH_BYTES = 200e6
_STEP_BYTES = 1500  # of Python objects, for each step of a batch of environments
_WEIGHT_BYTES = 120  # an actor and two critics, with targets, slopes and moments, and a checkpoint's copy
_UNIT_BYTES = 50  # for each row of a batch
_LEARNERS_PER_GPU = 4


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


def worker_needs(experiment: Experiment, collectors: int, shards: int) -> dict[str, Resources]:
    """By worker. Shards, evaluators and dispatchers are idle most of the time, and reserve no CPU."""
    s, method = experiment.settings, experiment.method
    row, steps = row_bytes(experiment), experiment.round_steps()
    shard = Resources(memory=WORKER_BYTES + row * max(s.table_capacity, steps) * len(method.behaviours) / shards)
    collector = Resources(1, 0, WORKER_BYTES + steps / s.lanes * (3 * row + _STEP_BYTES / s.lane_envs))
    gpus = (s.device == "cuda") / _LEARNERS_PER_GPU
    learners = {
        name: WORKER_BYTES + _TORCH_BYTES + sum(_network_bytes(experiment, each) for each in networks.values())
        for name, networks in method.learners.items()
    }
    return {
        **{f"learner-{name}": Resources(_learner_cpus(experiment), gpus, memory) for name, memory in learners.items()},
        **{f"shard-{i}": shard for i in range(shards)},
        **{f"collector-{i}": collector for i in range(collectors)},
        **{f"evaluator-{i}": Resources(memory=WORKER_BYTES) for i in range(evaluators(collectors))},
        **{f"dispatcher-{i}": Resources(memory=WORKER_BYTES) for i in range(dispatchers(collectors))},
    }


def row_bytes(experiment: Experiment) -> int:
    task = experiment.task
    return 4 * (task.observation_size + task.action_size + 2 * task.goal_size + 5)


def weights_of(network: Network) -> int:
    """Of one of its functions, such as the actor."""
    hidden = getattr(network.settings, "hidden", ())
    return network.members * sum(a * b for a, b in pairwise((sum(network.view.sizes), *hidden)))


def _network_bytes(experiment: Experiment, network: Network) -> float:
    s, cut, row = network.settings, network.view.cut, row_bytes(experiment)
    window = 8 * row + 3 * cut.steps * (row if "observation" in cut.every else 32)
    batch = network.members * s.batch * (window + _UNIT_BYTES * sum(getattr(s, "hidden", ())))
    whole_round = experiment.round_steps() * window * s.on_policy
    return experiment.settings.population_size * (_WEIGHT_BYTES * weights_of(network) + batch + whole_round)
