"""The learner's side of replay: mixed batches, drawn from whole tables and gathered from their shards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any, Protocol

import numpy as np

from .episodes import Array
from .index import TableIndex
from .windows import Cut, Windows


class Remote(Protocol):
    """An object that lives somewhere else: on another thread, or in another process."""

    def call(self, method: str, *args: Any) -> Future[Any]: ...

    def result(self, future: Future[Any]) -> Any:
        """Wait for one of its calls, within a deadline."""


def request_batches(
    shards: Sequence[Remote],
    tables: Mapping[str, TableIndex],
    batches: Sequence[Mapping[str, int]],
    cut: Cut,
    rng: np.random.Generator,
) -> Callable[[], Windows]:
    """Ask for batches, each given as its rows per table. Returns a function that waits for them.

    The windows come batch after batch. They depend on `rng` and the tables, and not on the sharding.
    """
    names = list(batches[0])
    counts = [batch[name] for batch in batches for name in names]
    table_of_row = np.repeat(np.tile(np.arange(len(names)), len(batches)), counts)
    calls: list[tuple[Remote, Future[Windows]]] = []
    places: list[Array] = []
    for number, name in enumerate(names):
        rows = np.flatnonzero(table_of_row == number)
        keys, numbers = tables[name].draw(rng, len(rows), cut.at_decisions)
        owners = keys % len(shards)
        for owner, shard in enumerate(shards):
            if (own := owners == owner).any():
                calls.append((shard, shard.call("gather", name, keys[own], numbers[own], cut)))
                places.append(rows[own])

    def wait() -> Windows:
        parts = [shard.result(call) for shard, call in calls]
        return parts[0] if len(parts) == 1 else Windows.merge(parts, np.argsort(np.concatenate(places), kind="stable"))

    return wait
