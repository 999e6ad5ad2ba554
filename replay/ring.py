"""One shard's part of one table, in memory."""

from __future__ import annotations

import numpy as np

from echelon.core.arrays import Array
from echelon.replay.episodes import Episodes
from echelon.replay.windows import Windows, WindowSpec, cut_windows

# Two more columns. On a block's i-th row they say where in the block its i-th step and decision are.
_START = {False: "_step_row", True: "_decision_row"}


class Ring:
    """Blocks of episodes in circular arrays. Rows are numbered for ever; row r lies at r % capacity."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._keys = np.zeros(0, np.int64)  # sorted
        self._first_rows = np.zeros(0, np.int64)  # of each key's block
        self._end = 0

    def __contains__(self, key: int) -> bool:
        return bool((self._keys == key).any())

    def evict(self, first_key: int) -> None:
        """Forgets the blocks before `first_key`, so that their rows can be reused."""
        kept = self._keys >= first_key
        self._keys, self._first_rows = self._keys[kept], self._first_rows[kept]

    def add(self, key: int, episodes: Episodes) -> None:
        """Copies a block in, so that nothing keeps the sender's memory alive."""
        columns = dict(episodes.columns)
        for decisions, name in _START.items():
            columns[name] = np.resize(episodes.starts(decisions).astype(np.int32), episodes.rows)
        oldest = int(self._first_rows.min(initial=self._end))
        needed = self._end + episodes.rows - oldest
        if not self._columns or needed > self._capacity:
            self._grow(columns, oldest, max(self._capacity, needed + needed // 4))
        rows = np.arange(self._end, self._end + episodes.rows) % self._capacity
        for name, column in self._columns.items():
            column[rows] = columns[name]
        place = np.searchsorted(self._keys, key)
        self._keys = np.insert(self._keys, place, key)
        self._first_rows = np.insert(self._first_rows, place, self._end)
        self._end += episodes.rows

    def gather(self, keys: Array, numbers: Array, later: Array, spec: WindowSpec) -> Windows:
        """Returns the windows at the `numbers`-th starts of the blocks `keys`."""
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        missing = keys[self._keys[places] != keys]
        if len(missing):
            raise LookupError(f"block {missing[0]} is not in this shard")
        first_rows = self._first_rows[places] % self._capacity
        offsets = self._columns[_START[spec.at_decisions]].take(first_rows + numbers, mode="wrap")
        return cut_windows(self._columns, first_rows + offsets, later, spec)

    def _grow(self, like: dict[str, Array], oldest: int, capacity: int) -> None:
        live = np.arange(oldest, self._end)
        for name, example in like.items():
            grown = np.zeros((capacity, *example.shape[1:]), example.dtype)
            if len(live):
                grown[live % capacity] = self._columns[name][live % self._capacity]
            self._columns[name] = grown
        self._capacity = capacity
