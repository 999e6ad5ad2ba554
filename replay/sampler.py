"""The learner's side of replay: mixed batches, drawn from whole tables and gathered from their shards."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from echelon.core.arrays import Array
from echelon.core.remote import Call, Remote
from echelon.replay.index import TableIndex
from echelon.replay.shard import Shard
from echelon.replay.windows import Windows, WindowSpec


def request_batches(
    shards: Sequence[Remote[Shard]],
    tables: Mapping[str, TableIndex],
    batches: Sequence[Mapping[str, int]],
    cut: WindowSpec,
    rng: np.random.Generator,
) -> Callable[[], Windows]:
    """Ask for batches, each given as its rows per table. Returns a function that waits for them.

    The windows come batch after batch. They depend on `rng` and the tables, and not on the sharding.
    """
    names = list(batches[0])
    counts = [batch[name] for batch in batches for name in names]
    table_of_row = np.repeat(np.tile(np.arange(len(names)), len(batches)), counts)
    wanted = []
    for number, name in enumerate(names):
        rows = np.flatnonzero(table_of_row == number)
        keys, numbers = tables[name].draw(rng, len(rows), cut.at_decisions)
        wanted.append((name, rows, keys, numbers, rng.random(len(rows)) if cut.later else np.zeros(len(rows), bool)))
    return _request(shards, wanted, cut)


def request_round(
    shards: Sequence[Remote[Shard]], table: str, index: TableIndex, cut: WindowSpec
) -> Callable[[], Windows]:
    """Ask for a window at every step of a table's newest round, in the order in which they were played."""
    keys, numbers = index.newest()
    return _request(shards, [(table, np.arange(len(keys)), keys, numbers, np.zeros(len(keys), bool))], cut)


def _request(
    shards: Sequence[Remote[Shard]], wanted: Sequence[tuple[str, Array, Array, Array, Array]], cut: WindowSpec
) -> Callable[[], Windows]:
    calls: list[Call[Windows]] = []
    places: list[Array] = []
    for table, rows, keys, numbers, later in wanted:
        owners = keys % len(shards)
        for owner, shard in enumerate(shards):
            if (own := owners == owner).any():
                calls.append(shard.call(Shard.gather, table, keys[own], numbers[own], later[own], cut))
                places.append(rows[own])

    def wait() -> Windows:
        parts = [call.result() for call in calls]
        return parts[0] if len(parts) == 1 else Windows.merge(parts, np.argsort(np.concatenate(places), kind="stable"))

    return wait
