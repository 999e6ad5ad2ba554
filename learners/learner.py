"""The learner: one process that trains networks which depend on each other."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from echelon.core.arrays import Array
from echelon.core.randomness import keyed
from echelon.core.remote import Remote
from echelon.learners.interfaces import Round
from echelon.learners.network import Network, Setup
from echelon.learners.population import SeedSlot
from echelon.policies.mlp import Weights
from echelon.replay.index import TableIndex
from echelon.replay.mixing import Mixer
from echelon.replay.sampler import request_batches, request_round
from echelon.replay.shard import Shard
from echelon.replay.windows import Windows

# Rows fetched by one call. Random numbers are keyed by burst, so changing this changes every run's weights.
_BURST_ROWS = 8192
# Updates in a row on a trunk that another network trains too. Long turns would undo each other's work.
_SHARED_BURST = 8


@dataclass(frozen=True)
class Learned:
    """A learner's state after a round, by network."""

    weights: Weights
    updates: dict[str, int]
    rows_sampled: dict[str, dict[str, int]]
    metrics: dict[str, float]
    waited: float  # seconds spent waiting for replay


@dataclass(frozen=True)
class _Burst:
    network: str
    updates: range
    rng: np.random.Generator
    windows: Callable[[], Windows]


class Learner:
    def __init__(
        self,
        networks: Mapping[str, Network],
        shards: Sequence[Remote[Shard]],
        seed: int,
        device: str,
        slot: SeedSlot | None = None,
    ) -> None:
        self._networks, self._shards, self._seed = networks, shards, seed
        shared: dict[Any, Any] = {}
        self._algorithms = {}
        for name, network in networks.items():
            make = slot.make_algorithm if slot else network.algorithm
            self._algorithms[name] = make(network, Setup(keyed(seed, "initial", name), device, shared))
        self._mixers = {name: Mixer(network.mix, network.settings.batch) for name, network in networks.items()}

    def learn(self, tables: Mapping[str, TableIndex], steps: Mapping[str, int]) -> Learned:
        """Do the updates that are owed now that each table has received so many `steps` in all."""
        totals: dict[tuple[str, str], float] = defaultdict(float)
        counts: Counter[str] = Counter()
        waited = 0.0
        bursts = self._bursts(tables, steps)
        following = next(bursts, None)
        while burst := following:
            following = next(bursts, None)  # the shards gather it while this one is learned
            began = time.perf_counter()
            windows = burst.windows()
            waited += time.perf_counter() - began
            network = self._networks[burst.network]
            batches = network.view(windows, self._weights(), burst.rng)
            if network.settings.on_policy:
                shape = len(burst.updates), network.settings.batch
                batches = Round(batches, _passes(len(windows.steps), shape, burst.rng))
            metrics = self._algorithms[burst.network].update(batches, burst.updates.start, burst.rng)
            counts[burst.network] += len(burst.updates)
            for metric, value in metrics.items():
                if not math.isfinite(value):
                    raise FloatingPointError(f"the {metric} of network {burst.network} is {value}")
                totals[burst.network, metric] += value * len(burst.updates)
        means = {f"{name}/{metric}": total / counts[name] for (name, metric), total in totals.items()}
        weights = self._weights()
        for name, arrays in weights.items():
            if not all(np.isfinite(array).all() for array in arrays.values()):
                raise FloatingPointError(f"the weights of network {name} are not finite")
        return Learned(
            weights,
            {name: mixer.batches for name, mixer in self._mixers.items()},
            {
                name: {table: rows * self._networks[name].members for table, rows in mixer.rows.items()}
                for name, mixer in self._mixers.items()
            },
            means,
            waited,
        )

    def _bursts(self, tables: Mapping[str, TableIndex], steps: Mapping[str, int]) -> Iterator[_Burst]:
        """Request the bursts one by one. The networks take turns, by how far behind each is."""
        plan = []
        for order, (name, network) in enumerate(self._networks.items()):
            pace = network.settings.pace
            owed = network.settings.owed(steps[next(iter(network.mix))])
            size = max(1, _BURST_ROWS // (network.settings.batch * network.members))
            if network.settings.on_policy:
                size = max(1, owed)
            elif network.trunk and pace and len(self._networks) > 1:
                size = min(size, _SHARED_BURST)
            for first in range(self._mixers[name].batches, owed, size):
                plan.append((first * pace, order, first, name, range(first, min(first + size, owed))))
        for *_, name, updates in sorted(plan):
            network, mixer = self._networks[name], self._mixers[name]
            batches = [counts for _ in updates for counts in [mixer.next()] * network.members]
            rng = keyed(self._seed, "update", name, updates.start)
            if network.settings.on_policy:
                (table,) = network.mix
                windows = request_round(self._shards, table, tables[table], network.view.cut)
            else:
                windows = request_batches(self._shards, tables, batches, network.view.cut, rng)
            yield _Burst(name, updates, rng, windows)

    def _weights(self) -> Weights:
        return {name: algorithm.publish() for name, algorithm in self._algorithms.items()}

    def state(self) -> Weights:
        """Everything that this learner carries from round to round, by network."""
        return {
            name: {**self._algorithms[name].state(), "mixer": np.array([mixer.batches, *mixer.rows.values()])}
            for name, mixer in self._mixers.items()
        }

    def restore(self, state: Weights) -> None:
        for name, mixer in self._mixers.items():
            self._algorithms[name].restore(state[name])
            mixer.batches, *rows = state[name]["mixer"].tolist()
            mixer.rows = dict(zip(mixer.rows, rows, strict=True))


def _passes(rows: int, shape: tuple[int, int], rng: np.random.Generator) -> Array:
    count = math.prod(shape)
    return np.concatenate([rng.permutation(rows) for _ in range(-(-count // rows))])[:count].reshape(shape)
