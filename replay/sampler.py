"""The learner's side of replay: mixed batches, drawn from whole tables and gathered from their shards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from .episodes import Array
from .index import TableIndex
from .remote import Call, Remote
from .windows import Cut, Windows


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
    calls: list[Call] = []
    places: list[Array] = []
    for number, name in enumerate(names):
        rows = np.flatnonzero(table_of_row == number)
        keys, numbers = tables[name].draw(rng, len(rows), cut.at_decisions)
        later = rng.random(len(rows)) if cut.later else np.zeros(len(rows), bool)
        owners = keys % len(shards)
        for owner, shard in enumerate(shards):
            if (own := owners == owner).any():
                calls.append(shard.call("gather", name, keys[own], numbers[own], later[own], cut))
                places.append(rows[own])

    def wait() -> Windows:
        parts = [call.result() for call in calls]
        return parts[0] if len(parts) == 1 else Windows.merge(parts, np.argsort(np.concatenate(places), kind="stable"))

    return wait
