"""A network that only counts: how often each bin comes up among the rows that it samples."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array
from echelon.learners.interfaces import Algorithm, Transitions
from echelon.learners.network import Network, Setup
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.windows import Windows, WindowSpec


@dataclass(frozen=True)
class Tally:
    """Counts the sampled observations by bin, and publishes the totals as `counts` [bins].

    It is a view that brings its own algorithm: `Network(settings, tally, mix, tally.algorithm)`.
    """

    bin_of: Callable[[Array], Array]  # from observations [n, size] to bins [n]
    bins: int

    @property
    def cut(self) -> WindowSpec:
        return WindowSpec(1, first=("observation",))

    @property
    def sizes(self) -> tuple[int, int]:
        return 1, self.bins

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Transitions:
        unused = np.zeros(0)
        bins = self.bin_of(windows.first["observation"])
        return Transitions(inputs=bins, action=unused, reward=unused, discount=unused, next_inputs=unused)

    def algorithm(self, network: Network, setup: Setup) -> Algorithm:
        """Makes the algorithm that adds up the bins which this view gives."""
        return _Counts(np.zeros(self.bins, np.int64))


@dataclass
class _Counts:
    counts: Array

    def update(self, batches: Transitions, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        self.counts = self.counts + np.bincount(batches.inputs, minlength=len(self.counts))
        return {"bins_seen": float(np.count_nonzero(self.counts))}

    def publish(self) -> Arrays:
        return {"counts": self.counts}

    def state(self) -> Arrays:
        return self.publish()

    def restore(self, state: Arrays) -> None:
        self.counts = np.array(state["counts"])
