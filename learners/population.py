"""Training the seeds of one configuration as one batched product.

Each seed is a run of its own, whose learner is a thread of the same process. The threads meet for each burst of
updates. A burst is always computed for the whole population, with filler in the places of seeds that are not at
that burst, so a seed's weights never depend on which others were there.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.algorithms.normalised import normalised_if_set
from echelon.learners.algorithms.registry import make_off_policy
from echelon.learners.algorithms.spec import AgentSpec
from echelon.learners.interfaces import Algorithm, Transitions
from echelon.learners.network import Network, Setup, agent_spec, default_algorithm
from echelon.policies.mlp import Arrays

if TYPE_CHECKING:
    from echelon.learners.algorithms.off_policy import OffPolicy

_PATIENCE_SECONDS = 2  # a seed that is late may itself be waiting for another of its learners


@dataclass(eq=False)
class _Burst:
    seated: _Seated
    columns: Sequence[Array]
    updates: range
    metrics: dict[str, float] | None = None


class Population:
    """The meeting place of one learner's threads. `slots` are those of the seeds that are being trained."""

    def __init__(self, size: int, slots: Sequence[int]) -> None:
        self.size, self._present = size, set(slots)
        self._stacks: dict[int, OffPolicy] = {}  # by the network's number in its learner
        self._waiting: list[_Burst] = []
        self._changed, self._last_trained = threading.Condition(), 0.0

    def leave(self, slot: int) -> None:
        with self._changed:
            self._present.discard(slot)
            self._changed.notify_all()

    def train(self, burst: _Burst) -> dict[str, float]:
        with self._changed:
            self._waiting.append(burst)
            arrived = time.monotonic()
            while burst.metrics is None:
                left = max(arrived, self._last_trained) + _PATIENCE_SECONDS - time.monotonic()
                if left > 0 and self._present - {each.seated.slot for each in self._waiting}:
                    self._changed.wait(left)
                else:
                    self._train_earliest()
                    self._last_trained = time.monotonic()
                    self._changed.notify_all()
            return burst.metrics

    def _train_earliest(self) -> None:
        """Seeds that are behind go first, and so catch up."""
        first = min(self._waiting, key=lambda b: (b.updates.start * b.seated.pace, b.seated.number))
        same = (first.seated.number, first.updates)
        bursts = {b.seated.slot: b for b in self._waiting if (b.seated.number, b.updates) == same}
        if first.seated.number not in self._stacks:
            self._stacks[first.seated.number] = first.seated.make_stack()
        stack, count = self._stacks[first.seated.number], len(first.updates)
        pairs = [
            pair
            for slot, burst in bursts.items()
            for name, part in burst.seated.own.parts.items()
            for pair in zip(part.rows_of(0, 1), stack.parts[name].rows_of(slot, self.size), strict=True)
        ]
        for own, stacked in pairs:
            stacked.copy_(own)
        by_seed = zip(*(bursts.get(slot, first).columns for slot in range(self.size)), strict=True)
        columns = [
            np.stack([c.reshape(count, -1) for c in seeds], axis=1).reshape(-1, seeds[0][0].size) for seeds in by_seed
        ]
        results = [result.chunk(self.size, dim=-3) for result in stack.steps(columns, first.updates.start)]
        for own, stacked in pairs:
            own.copy_(stacked)
        for slot, burst in bursts.items():
            burst.metrics = stack.metrics(*(result[slot].clone() for result in results))
            self._waiting.remove(burst)


class SeedSlot:
    """One learner's place in a population."""

    def __init__(self, population: Population, slot: int) -> None:
        self.population, self.slot, self.networks = population, slot, 0

    def make_algorithm(self, network: Network, setup: Setup) -> Algorithm:
        if network.algorithm is not default_algorithm:
            return network.algorithm(network, setup)
        self.networks += 1
        spec = agent_spec(network, setup)
        return normalised_if_set(_Seated(self, spec), spec)


class _Seated:
    """An algorithm that keeps its own state, and lends it to the population for each burst."""

    def __init__(self, seat: SeedSlot, spec: AgentSpec) -> None:
        self._population, self.slot, self.number = seat.population, seat.slot, seat.networks
        self.own = make_off_policy(spec)
        size = seat.population.size
        stacked = replace(spec, members=size * spec.members, trunks=size * spec.trunks, shared_trunks={})
        self.make_stack = partial(make_off_policy, stacked)
        self.pace, self._rows = spec.settings.pace, spec.members * spec.settings.batch

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        updates = range(first_update, first_update + len(batches.reward) // self._rows)
        return self._population.train(_Burst(self, self.own.columns(batches, rng), updates))

    def publish(self) -> Arrays:
        return self.own.publish()

    def state(self) -> Arrays:
        return self.own.state()

    def restore(self, state: Arrays) -> None:
        self.own.restore(state)
