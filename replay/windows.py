"""Windows: runs of consecutive steps, cut from episodes when they are sampled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .episodes import Array


@dataclass(frozen=True)
class Cut:
    """Which windows a learner wants, and which columns of them."""

    steps: int
    first: tuple[str, ...] = ()  # columns at the first step
    last: tuple[str, ...] = ()  # columns after the last step
    every: tuple[str, ...] = ()  # columns at every step
    at_decisions: bool = False  # start only where the behaviour chose anew


@dataclass(frozen=True)
class Windows:
    """n windows. One that meets its episode's end is shorter than the cut, and `every` is zero beyond it."""

    first: Mapping[str, Array]  # [n, ...]
    last: Mapping[str, Array]  # [n, ...]
    every: Mapping[str, Array]  # [n, cut.steps, ...]
    steps: Array  # [n]
    discount: Array  # [n], 0 where the task terminated and otherwise 1: a time limit still bootstraps

    @staticmethod
    def merge(parts: Sequence[Windows], order: Array) -> Windows:
        """All the windows of `parts`, taken in `order`."""

        def merged(arrays: Sequence[Array]) -> Array:
            return np.concatenate(arrays).take(order, axis=0)

        def columns(groups: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
            return {name: merged([group[name] for group in groups]) for name in groups[0]}

        return Windows(
            columns([part.first for part in parts]),
            columns([part.last for part in parts]),
            columns([part.every for part in parts]),
            merged([part.steps for part in parts]),
            merged([part.discount for part in parts]),
        )


def cut_windows(columns: Mapping[str, Array], rows: Array, cut: Cut) -> Windows:
    """Copy out the windows that start at `rows`. Rows wrap round, so `columns` may be a ring."""

    def take(name: str, at: Array) -> Array:
        return columns[name].take(at, axis=0, mode="wrap")

    steps = np.minimum(take("remaining", rows), cut.steps)
    offsets = np.arange(cut.steps)
    every = {name: take(name, rows[:, None] + offsets) for name in cut.every}
    beyond = np.nonzero(offsets >= steps[:, None])
    for column in every.values():
        column[beyond] = 0
    return Windows(
        first={name: take(name, rows) for name in cut.first},
        last={name: take(name, rows + steps) for name in cut.last},
        every=every,
        steps=steps,
        discount=(~take("terminated", rows + steps)).astype(np.float32),
    )
