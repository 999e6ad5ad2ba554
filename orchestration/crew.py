"""The workers of one attempt."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from ..actors.collector import Collector, Role
from ..learners.learner import Learner
from ..learners.network import Network
from ..learners.population import Population, Seat
from ..replay.remote import Remote
from ..replay.shard import Shard
from ..runs.stores import Location
from .dispatch import Dispatcher, split
from .experiment import Experiment
from .needs import dispatchers, evaluators
from .placement import BUSY, Placement, WorkerLost
from .settings import Settings

_CLOSE_SECONDS = 2


@dataclass(frozen=True)
class Crew:
    shards: Sequence[Remote]
    learners: Mapping[str, Remote]
    collectors: Sequence[Remote]
    evaluators: Sequence[Remote]  # collectors that play only evaluations, so that these never hold up a round
    dispatcher: Dispatcher

    def busy(self) -> dict[str, float]:
        """CPU seconds of work so far, by kind of worker."""
        kinds = {kind: getattr(self, kind) for kind in ("shards", "collectors", "evaluators")}
        kinds["learners"] = self.learners.values()
        return {kind: sum(worker.call(BUSY).result() for worker in workers) for kind, workers in kinds.items()}


@dataclass(frozen=True)
class Together:
    """Where the learners of a population's seeds meet: on threads of one process."""

    threads: Placement
    populations: Mapping[str, Population]  # by learner


@contextmanager
def dismissing(collectors: Sequence[Remote]) -> Iterator[None]:
    """At the end of the block, give collectors a moment to close their environments."""
    try:
        yield
    except WorkerLost:
        collectors = []  # Ray itself may be gone
        raise
    finally:
        calls, until = [collector.call("close") for collector in collectors], time.monotonic() + _CLOSE_SECONDS
        while time.monotonic() < until and not all(call.done() for call in calls):
            time.sleep(0.005)


def hire(
    placement: Placement,
    experiment: Experiment,
    collectors: int,
    shards: int,
    attempt: Location,
    together: Together | None = None,
) -> Crew:
    s = experiment.settings
    method = experiment.recipe.for_workers(experiment.method, s)
    unlogged = () if s.keep_episodes else method.on_policy
    replay = [
        placement.host(f"shard-{i}", partial(Shard, i, shards, s.replay_steps, attempt, unlogged))
        for i in range(shards)
    ]
    learners = {
        name: (together.threads if together else placement).host(
            f"learner-{name}",
            partial(_learner, networks, replay, s, together.populations[name] if together else None),
            gpu=s.device == "cuda",
        )
        for name, networks in method.learners.items()
    }
    collector = partial(make_collector, experiment, replay)
    playing = [placement.host(f"collector-{i}", collector, stateless=True) for i in range(collectors)]
    teams = split(playing, [1] * dispatchers(collectors))
    relays = [
        placement.host(f"dispatcher-{i}", partial(Dispatcher, own, placement.share), stateless=True)
        for i, own in enumerate(teams)
    ]
    return Crew(
        replay,
        learners,
        playing,
        [placement.host(f"evaluator-{i}", collector, stateless=True) for i in range(evaluators(collectors))],
        Dispatcher(relays or playing, placement.share, [len(team) for team in teams]),
    )


def make_collector(experiment: Experiment, shards: Sequence[Remote]) -> Collector:
    method = experiment.recipe.for_workers(experiment.method, experiment.settings)
    behaviours = {name: Role(behaviour, experiment.task_of(name)) for name, behaviour in method.behaviours.items()}
    agents = {name: Role(agent.behaviour, experiment.task_of(name)) for name, agent in method.agents.items()}
    return Collector(behaviours, agents, method.stages, experiment.settings, shards)


def _learner(
    networks: Mapping[str, Network], shards: Sequence[Remote], s: Settings, population: Population | None
) -> Learner:
    import torch

    from ..learners.torch_state import set_own_threads

    if s.device == "cuda":
        torch.cuda.current_device()  # starts CUDA, so that its generators are there to be seeded
    # Both hold only for the calling thread, which is the one that will serve the learner's calls.
    set_own_threads(s.threads)
    torch.set_flush_denormal(True)  # Adam's moments decay into denormals, which are many times slower
    population = population or Population(s.population_size, [s.population_slot])
    seat = Seat(population, s.population_slot) if s.population_size > 1 else None
    return Learner(networks, shards, s.seed, s.device, seat)
