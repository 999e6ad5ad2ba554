"""The workers of one attempt."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from ..actors.collector import Collector
from ..learners.learner import Learner
from ..learners.network import Network
from ..replay.remote import Remote
from ..replay.shard import Shard
from .experiment import Experiment
from .placement import Placement
from .settings import Settings

_COLLECTORS_PER_EVALUATOR = 4  # evaluations add about a quarter to the steps


@dataclass(frozen=True)
class Crew:
    shards: Sequence[Remote]
    learners: Mapping[str, Remote]
    collectors: Sequence[Remote]
    evaluators: Sequence[Remote]  # collectors that play only evaluations, so that these never hold up a round


def cores() -> int:
    process = psutil.Process()
    return len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else psutil.cpu_count() or 1


def hire(placement: Placement, experiment: Experiment, collectors: int | None, shards: int, attempt: Path) -> Crew:
    """By default there is a collector for each lane, as far as the learners leave cores free."""
    s, method = experiment.settings, experiment.method
    collectors = collectors or max(1, min(s.lanes * len(method.behaviours), cores() - len(method.learners) * s.threads))
    replay = [
        placement.host(f"shard-{i}", partial(Shard, i, shards, s.replay_steps, attempt / "episodes"))
        for i in range(shards)
    ]
    learners = {
        name: placement.host(f"learner-{name}", partial(_learner, networks, replay, s), gpu=s.device == "cuda")
        for name, networks in method.learners.items()
    }
    collector = partial(make_collector, experiment, replay)
    evaluators = -(-collectors // _COLLECTORS_PER_EVALUATOR)
    return Crew(
        replay,
        learners,
        [placement.host(f"collector-{i}", collector, stateless=True) for i in range(collectors)],
        [placement.host(f"evaluator-{i}", collector, stateless=True) for i in range(evaluators)],
    )


def make_collector(experiment: Experiment, shards: Sequence[Remote]) -> Collector:
    method = experiment.method
    agents = {name: agent.behaviour for name, agent in method.agents.items()}
    return Collector(experiment.task, method.behaviours, agents, experiment.settings, shards)


def _learner(networks: Mapping[str, Network], shards: Sequence[Remote], settings: Settings) -> Learner:
    import torch

    # Both hold for the calling thread, which is the one that will serve the learner's calls.
    torch.set_num_threads(settings.threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are many times slower
    return Learner(networks, shards, settings.seed, settings.device)
