"""Seed batching: training several seeds of one configuration with the same batched matrix multiplications.

Each seed is a run of its own, whose learner is a thread of the same process. The threads meet for each burst of
updates. The burst is done by a stacked algorithm, whose members are those of every seed, slot after slot. It is always
computed for the whole population, with filler in the slots of seeds that are not at that burst, so a seed's weights
never depend on which others were there.

No algorithm or model knows of seeds: to them a population is only more members.
"""

import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.algorithms.normalised import normalised_if_set
from echelon.learners.algorithms.registry import make_tuned_td3
from echelon.learners.algorithms.tuned_td3_spec import AgentSpec
from echelon.learners.interfaces import Algorithm, Transitions
from echelon.learners.network import Network, Setup, agent_spec, takes_tuned_td3
from echelon.policies.mlp import Arrays

if TYPE_CHECKING:
    from torch import Tensor

    from echelon.learners.algorithms.tuned_td3 import TunedTD3

_PATIENCE_SECONDS = 2  # a seed that is late may itself be waiting for another of its learners
_MEMBER_AXIS = -3  # of TD errors and targets


class SeedSlot:
    """One learner's place in a population."""

    def __init__(self, population: Population, slot: int) -> None:
        self._population = population
        self._slot = slot
        self._networks = 0

    def make_algorithm(self, network: Network, setup: Setup) -> Algorithm:
        """Makes the network's algorithm, whose updates the population does if it is the tuned TD3.

        Any other trains alone. A user's holds the global random generators while it runs, so if it waited for the
        population, it would keep the other seeds from them.
        """
        if not takes_tuned_td3(network):
            return network.algorithm(network, setup)
        self._networks += 1
        spec = agent_spec(network, setup)
        return normalised_if_set(_SeedAlgorithm(self._population, self._slot, self._networks, spec), spec)


class _SeedAlgorithm:
    """One seed's algorithm. It keeps its own state, and lends it to the population for each burst."""

    def __init__(self, population: Population, slot: int, network: int, spec: AgentSpec) -> None:
        self._population = population
        self.slot = slot
        self.network = network  # its number within the learner, which is the same for every seed
        self.spec = spec
        self.own = make_tuned_td3(spec)

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        count = len(batches.reward) // (self.spec.members * self.spec.settings.batch)
        updates = range(first_update, first_update + count)
        return self._population.train(_SeedBurst(self, self.own.columns(batches, rng), updates))

    def publish(self) -> Arrays:
        return self.own.publish()

    def state(self) -> Arrays:
        return self.own.state()

    def restore(self, state: Arrays) -> None:
        self.own.restore(state)


@dataclass(eq=False)
class _SeedBurst:
    """One seed's burst of updates, which waits for the population to do it."""

    seed: _SeedAlgorithm
    columns: Sequence[Array]
    updates: range
    metrics: dict[str, float] | None = None  # once it is done

    def turn(self) -> tuple[Fraction, int]:
        """Returns its place in the order in which a learner does its bursts."""
        return self.updates.start * self.seed.spec.settings.steps_between_updates, self.seed.network

    def matches(self, other: _SeedBurst) -> bool:
        return self.seed.network == other.seed.network and self.updates == other.updates


class Population:
    """Where the seeds' threads of one learner meet. Of its `size` slots, `slots` are those being trained."""

    def __init__(self, size: int, slots: Sequence[int]) -> None:
        self._size = size
        self._present = set(slots)
        self._stacks: dict[int, _Stack] = {}  # by network
        self._waiting: list[_SeedBurst] = []
        self._changed = threading.Condition()
        self._last_trained = 0.0

    def leave(self, slot: int) -> None:
        """Stops waiting for a seed whose run has ended."""
        with self._changed:
            self._present.discard(slot)
            self._changed.notify_all()

    def train(self, burst: _SeedBurst) -> dict[str, float]:
        """Waits a while for the other seeds, and returns the burst's metrics once some thread has done it."""
        with self._changed:
            self._waiting.append(burst)
            arrived = time.monotonic()
            while burst.metrics is None:
                seconds_left = max(arrived, self._last_trained) + _PATIENCE_SECONDS - time.monotonic()
                missing = self._present - {each.seed.slot for each in self._waiting}
                if missing and seconds_left > 0:
                    self._changed.wait(seconds_left)
                else:
                    self._train_earliest()
                    self._last_trained = time.monotonic()
                    self._changed.notify_all()
            return burst.metrics

    def _train_earliest(self) -> None:
        """Does the earliest burst, for every seed that waits at it. Seeds that are behind go first, and so catch up."""
        earliest = min(self._waiting, key=_SeedBurst.turn)
        bursts = {burst.seed.slot: burst for burst in self._waiting if burst.matches(earliest)}
        network = earliest.seed.network
        if network not in self._stacks:
            self._stacks[network] = _Stack(earliest.seed.spec, self._size)
        for slot, metrics in self._stacks[network].train(bursts, filler=earliest).items():
            bursts[slot].metrics = metrics
            self._waiting.remove(bursts[slot])


class _Stack:
    """One network's algorithm with the members of every slot. Between bursts it holds nothing that matters."""

    def __init__(self, spec: AgentSpec, slots: int) -> None:
        self._slots = slots
        stacked = replace(spec, members=slots * spec.members, trunks=slots * spec.trunks, shared_trunks={})
        self._algorithm = make_tuned_td3(stacked)

    def train(self, bursts: Mapping[int, _SeedBurst], filler: _SeedBurst) -> dict[int, dict[str, float]]:
        """Does the same burst for the seeds in some slots, and returns their metrics. Other slots learn `filler`."""
        pairs: list[tuple[Tensor, Tensor]] = []
        for slot, burst in bursts.items():
            own_views = _state_views(burst.seed.own, slot=0, slots=1)
            pairs += zip(own_views, _state_views(self._algorithm, slot, self._slots), strict=True)
        by_slot = [bursts.get(slot, filler).columns for slot in range(self._slots)]
        columns = [_interleave(column, len(filler.updates)) for column in zip(*by_slot, strict=True)]

        for own, stacked in pairs:
            stacked.copy_(own)
        errors, targets = self._algorithm.run_updates(columns, filler.updates.start)
        for own, stacked in pairs:
            own.copy_(stacked)

        return {slot: self._algorithm.metrics(self._of(slot, errors), self._of(slot, targets)) for slot in bursts}

    def _of(self, slot: int, results: Tensor) -> Tensor:
        """Returns a copy of one slot's results, so that their mean rounds alike in every slot."""
        return results.chunk(self._slots, dim=_MEMBER_AXIS)[slot].clone()


def _state_views(algorithm: TunedTD3, slot: int, slots: int) -> list[Tensor]:
    """Returns views of one slot's state, whose rows go by twin, slot and member. All share Adam's count of steps."""
    views = []
    for part in algorithm.parts.values():
        for tensor in part.tensors().values():
            views.append(tensor.view(part.twins, slots, -1)[:, slot] if tensor.ndim else tensor)
    return views


def _interleave(by_slot: Sequence[Array], updates: int) -> Array:
    """Joins each slot's column [updates × rows, ...] into one [updates × slots × rows, width]."""
    width = by_slot[0][0].size
    return np.stack([column.reshape(updates, -1) for column in by_slot], axis=1).reshape(-1, width)
