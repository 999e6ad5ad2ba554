"""The learner's side of replay: mixed batches, drawn from whole tables and gathered from their shards."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.core.remote import Call, Remote
from echelon.replay.episodes import start_column
from echelon.replay.index import TableIndex
from echelon.replay.shard import Shard
from echelon.replay.windows import Windows, WindowSpec


class _Draw(NamedTuple):
    """The n windows that are wanted from one table."""

    table: str
    rows: Array  # [n], their places in the result
    keys: Array  # [n], their blocks
    numbers: Array  # [n], their starts within those blocks
    later: Array  # [n], as `cut_windows` takes it


def request_batches(
    shards: Sequence[Remote[Shard]],
    tables: Mapping[str, TableIndex],
    batches: Sequence[Mapping[str, int]],
    spec: WindowSpec,
    rng: np.random.Generator,
) -> Callable[[], Windows]:
    """Asks for batches, each given as its rows per table. Returns a function that waits for them.

    The windows come batch after batch. They depend on `rng` and the tables, and not on the sharding.
    """
    names = list(batches[0])
    counts = [batch[name] for batch in batches for name in names]
    table_of_row = np.repeat(np.tile(np.arange(len(names)), len(batches)), counts)
    draws = []
    for number, name in enumerate(names):
        rows = np.flatnonzero(table_of_row == number)
        if not len(rows):
            continue
        starts = _count_starts(shards, name, tables[name], start_column(spec.at_decisions))
        keys, numbers = tables[name].draw(rng, len(rows), starts)
        later = rng.random(len(rows)) if spec.later else np.zeros(len(rows), bool)
        draws.append(_Draw(name, rows, keys, numbers, later))
    return _request(shards, draws, spec)


def request_round(
    shards: Sequence[Remote[Shard]], table: str, index: TableIndex, spec: WindowSpec
) -> Callable[[], Windows]:
    """Asks for a window at every step of a table's newest round, in the order in which they were played."""
    keys, numbers = index.newest()
    draw = _Draw(table, np.arange(len(keys)), keys, numbers, later=np.zeros(len(keys), bool))
    return _request(shards, [draw], spec)


def _count_starts(shards: Sequence[Remote[Shard]], table: str, index: TableIndex, column: str) -> Array:
    """Returns how many starts a column marks in each block of a table."""
    if column in index.start_counts:
        return index.start_counts[column]
    owners = index.keys % len(shards)
    calls = {
        owner: shards[owner].call(Shard.count_starts, table, index.keys[owners == owner], column)
        for owner in np.unique(owners).tolist()
    }
    counts = np.zeros(len(owners), np.int64)
    for owner, call in calls.items():
        counts[owners == owner] = call.result()
    return counts


def _request(shards: Sequence[Remote[Shard]], draws: Sequence[_Draw], spec: WindowSpec) -> Callable[[], Windows]:
    calls: list[Call[Windows]] = []
    places: list[Array] = []
    for table, rows, keys, numbers, later in draws:
        owners = keys % len(shards)
        for owner, shard in enumerate(shards):
            own = owners == owner
            if own.any():
                calls.append(shard.call(Shard.gather, table, keys[own], numbers[own], later[own], spec))
                places.append(rows[own])

    def wait() -> Windows:
        parts = [call.result() for call in calls]
        if len(parts) == 1:
            return parts[0]
        return Windows.merge(parts, order=np.argsort(np.concatenate(places), kind="stable"))

    return wait
