"""A network that learns a planner's map, from the findings that its episodes have stored."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from echelon.core.arrays import Array
from echelon.core.settings import Count
from echelon.learners.interfaces import Algorithm
from echelon.learners.network import Network, Setup
from echelon.learners.settings import Schedule
from echelon.policies.grid import Finding, Grid, GridMap
from echelon.policies.mlp import Arrays, Weights
from echelon.replay.windows import Windows, WindowSpec


class MapSettings(Schedule):
    """How often findings are sampled. They are few, so that nearly every one is in the map after its round."""

    batch: Count = 2048
    """Findings in a sample."""
    sample_every: Count = 200
    """Environment steps for each sample."""

    @property
    def steps_between_updates(self) -> Fraction:
        return Fraction(self.sample_every)


@dataclass(frozen=True)
class Findings:
    """Samples findings [n, 4]: a number that names each, and then its fields. It publishes the arrays of a `GridMap`.

    It is a view that brings its own algorithm: `Network(settings, findings, mix, findings.algorithm)`.
    """

    grid: Grid
    column: str
    marks: str  # the column that tells which steps have a finding

    @property
    def cut(self) -> WindowSpec:
        return WindowSpec(1, first=(self.column,), at_decisions=self.marks)

    @property
    def sizes(self) -> tuple[int, int]:
        return len(self.grid.shape), self.grid.nodes

    def __call__(self, windows: Windows, weights: Weights, rng: np.random.Generator) -> Array:
        return windows.first[self.column]

    def algorithm(self, network: Network, setup: Setup) -> Algorithm:
        """Makes the algorithm that enters these findings in a map."""
        return _Mapping(self.grid)


class _Mapping:
    """Enters each finding once, when it is first sampled, so that old ones weigh no more than new ones."""

    def __init__(self, grid: Grid) -> None:
        self._map = GridMap.blank(grid)
        self._entered: set[int] = set()  # the findings' numbers

    def update(self, batches: Array, first_update: int, rng: np.random.Generator) -> dict[str, float]:
        _, rows = np.unique(batches[:, 0], return_index=True)  # an episode's findings are numbered in their order
        for number, node, move, failed in batches[rows].tolist():
            if number not in self._entered:
                self._entered.add(number)
                self._map.add(Finding(node, move, bool(failed)))
        return {"visited": float(self._map.visited.sum()), "walls": float(self._map.walls.sum())}

    def publish(self) -> Arrays:
        return self._map.arrays()

    def state(self) -> Arrays:
        if not self._entered:  # without an array that grows, a new map has the shapes that another run's must fit
            return self.publish()
        return {**self.publish(), "entered": np.array(sorted(self._entered), np.int64)}

    def restore(self, state: Arrays) -> None:
        self._map = GridMap.of(self._map.grid, state)
        self._entered = set(state["entered"].tolist()) if "entered" in state else set()
