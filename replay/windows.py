"""Windows: runs of consecutive steps, cut from episodes when they are sampled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from echelon.core.arrays import Array


@dataclass(frozen=True)
class WindowSpec:
    """Which windows a learner wants, and which columns of them."""

    steps: int
    first: tuple[str, ...] = ()  # columns at the first step
    last: tuple[str, ...] = ()  # columns after the last step
    every: tuple[str, ...] = ()  # columns at every step
    later: tuple[str, ...] = ()  # columns at one uniformly drawn later row of the episode
    track: tuple[int, ...] = ()  # observation entries at every row, from the first to after the last step
    at_decisions: bool | str = False  # start only where `decision` is true, or a level's column `decision.NAME`
    track_stride: int = 1  # `track` has only every so many rows


@dataclass(frozen=True)
class Windows:
    """n windows. One that meets its episode's end is shorter than was asked, and `every` is zero beyond it."""

    first: Mapping[str, Array]  # [n, ...]
    last: Mapping[str, Array]  # [n, ...]
    every: Mapping[str, Array]  # [n, spec.steps, ...]
    later: Mapping[str, Array]  # [n, ...]
    track: Array  # [n, spec.steps / spec.track_stride + 1, entries], which stays at its last value beyond the end
    steps: Array  # [n]
    discount: Array  # [n], 0 where the task terminated and otherwise 1: a time limit still bootstraps

    def periods(self, period: int) -> Array:
        """Returns how many periods of so many steps begin in each window [n]."""
        return (self.steps + period - 1) // period

    @staticmethod
    def merge(parts: Sequence[Windows], order: Array) -> Windows:
        """Returns all the windows of `parts`, taken in `order`."""

        def merged(arrays: Sequence[Array]) -> Array:
            return np.concatenate(arrays).take(order, axis=0)

        def columns(groups: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
            return {name: merged([group[name] for group in groups]) for name in groups[0]}

        return Windows(
            columns([part.first for part in parts]),
            columns([part.last for part in parts]),
            columns([part.every for part in parts]),
            columns([part.later for part in parts]),
            merged([part.track for part in parts]),
            merged([part.steps for part in parts]),
            merged([part.discount for part in parts]),
        )


def cut_windows(columns: Mapping[str, Array], rows: Array, later: Array, spec: WindowSpec) -> Windows:
    """Copies out the windows that start at `rows`. Rows wrap round, so `columns` may be a ring.

    `later` [n], within [0, 1), says how far along the rest of its episode each window's later row lies.
    """

    def take(name: str, at: Array) -> Array:
        return columns[name].take(at, axis=0, mode="wrap")

    remaining = take("remaining", rows)
    steps = np.minimum(remaining, spec.steps)
    offsets = np.arange(spec.steps)
    every = {name: take(name, rows[:, None] + offsets) for name in spec.every}
    beyond = np.nonzero(offsets >= steps[:, None])
    for column in every.values():
        column[beyond] = 0
    observations = columns["observation"]
    track_offsets = np.arange(0, spec.steps + 1, spec.track_stride)
    track_rows = rows[:, None] + np.minimum(track_offsets, steps[:, None])
    # Indices into the flattened observations, so that only the tracked entries are copied.
    track_entries = track_rows[..., None] * observations.shape[1] + np.array(spec.track, int)
    return Windows(
        first={name: take(name, rows) for name in spec.first},
        last={name: take(name, rows + steps) for name in spec.last},
        every=every,
        later={name: take(name, rows + 1 + (later * remaining).astype(int)) for name in spec.later},
        track=observations.take(track_entries, mode="wrap"),
        steps=steps,
        discount=(~take("terminated", rows + steps)).astype(np.float32),
    )
