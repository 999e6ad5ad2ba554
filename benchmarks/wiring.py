"""Echelon's own collectors, shards and learners, wired up without a run."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from echelon.actors.behaviours import Mode
from echelon.actors.collector import LaneSpec
from echelon.core.remote import Remote
from echelon.learners.learner import Learner
from echelon.learners.network import Network
from echelon.learners.population import Population, SeedSlot
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.overrides import from_pairs
from echelon.orchestration.config.planning import plan
from echelon.orchestration.placement.host import Placement
from echelon.orchestration.ray.local import local_ray
from echelon.orchestration.training.workers import make_collector
from echelon.policies.mlp import Weights
from echelon.replay.episodes import Episodes
from echelon.replay.index import Block, TableIndex
from echelon.replay.shard import Shard

_TIMEOUT_SECONDS = 600


@dataclass(frozen=True)
class Direct(Remote[Any]):
    """A worker on the calling thread, so that its time is counted."""

    worker: object

    def send(self, method: str, *args: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(getattr(self.worker, method)(*args))
        return future


def experiment(method: str, task: str, settings: Mapping[str, Any] = {}) -> Experiment:
    return plan(method, task, from_pairs(list(settings.items())))


@contextmanager
def on_ray() -> Iterator[Placement]:
    with local_ray("benchmarks"):
        from echelon.orchestration.ray.actors import RayPlacement

        with closing(RayPlacement("benchmarks", _TIMEOUT_SECONDS)) as placement:
            yield placement


def initial_weights(planned: Experiment) -> Weights:
    learner = Learner(planned.method.networks, [], 0, "cpu")
    return learner.learn({}, dict.fromkeys(planned.method.tables, 0)).weights


class Lanes:
    """Plays an experiment's lanes with untrained networks, and keeps the newest in place of a shard."""

    def __init__(self, planned: Experiment) -> None:
        self._collector = make_collector(planned, [Direct(self)])
        self._rounds = count()
        self._table = next(iter(planned.method.behaviours))
        self._weights = initial_weights(planned)
        self.play()

    def play(self) -> int:
        lane = LaneSpec(self._table, next(self._rounds), 0, Mode.EXPLORE, first_key=0)
        return self._collector.collect(lane, self._weights).block.steps

    def insert(self, table: str, key: int, episodes: Episodes, first_key: int) -> None:
        self.episodes = episodes


@dataclass(frozen=True)
class Replay:
    """Filled shards, and the index by which a learner samples them."""

    shards: Sequence[Remote[Shard]]
    tables: Mapping[str, TableIndex]


def filled(
    lane: Episodes, tables: Sequence[str], steps: int, shards: int = 1, placement: Placement | None = None
) -> Replay:
    """Returns tables of `steps` steps each, made of copies of one lane."""
    makers = [partial(Shard, i, shards, steps, Path(), tables) for i in range(shards)]
    hosted = [
        placement.host(f"shard-{i}-of-{shards}", make) if placement else Direct(make()) for i, make in enumerate(makers)
    ]
    size = len(lane.starts(False))
    decisions = len(lane.starts(True))
    blocks = [Block(key, key, size, decisions) for key in range(steps // size)]
    for table in tables:
        for block in blocks:
            hosted[block.key % shards].call(Shard.insert, table, block.key, lane, 0).result()
    return Replay(hosted, dict.fromkeys(tables, TableIndex().after(blocks, steps)))


def learning(network: Network, replay: Replay, updates: int, device: str = "cpu", seeds: int = 1) -> Callable[[], int]:
    """Returns a function that does a round of so many updates, sampling included, and counts those of all agents."""
    population = Population(seeds, range(seeds))
    rounds = count(1)
    learners = [
        Learner({"network": network}, replay.shards, seed, device, SeedSlot(population, seed) if seeds > 1 else None)
        for seed in range(seeds)
    ]

    def learn() -> int:
        steps = dict.fromkeys(replay.tables, round(next(rounds) * updates * network.settings.steps_between_updates))
        if seeds == 1:
            learners[0].learn(replay.tables, steps)
        else:
            with ThreadPoolExecutor(seeds, initializer=one_thread) as threads:
                list(threads.map(lambda learner: learner.learn(replay.tables, steps), learners))
        return updates * network.members * seeds

    return learn


def one_thread() -> None:
    """Sets up torch as a run does for its learners. Peers get the same."""
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
