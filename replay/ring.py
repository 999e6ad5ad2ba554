"""One shard's part of one table, in memory."""

import numpy as np

from echelon.core.arrays import Array
from echelon.core.errors import unknown
from echelon.replay.episodes import Episodes, start_column
from echelon.replay.windows import Windows, WindowSpec, cut_windows

# Each column that marks starts gets one more. On a block's i-th row that says where in the block its i-th start is.
_START_ROW = "_start_row."


class Ring:
    """Blocks of episodes in circular arrays. Rows are numbered for ever; row r lies at r % capacity."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._columns: dict[str, Array] = {}
        self._keys = np.zeros(0, np.int64)  # sorted
        self._first_rows = np.zeros(0, np.int64)  # of each key's block
        self._start_counts: dict[int, dict[str, int]] = {}  # by key, and by the column that marks them
        self._end = 0

    def __contains__(self, key: int) -> bool:
        return bool((self._keys == key).any())

    def evict(self, first_key: int) -> None:
        """Forgets the blocks before `first_key`, so that their rows can be reused."""
        kept = self._keys >= first_key
        for key in self._keys[~kept].tolist():
            self._start_counts.pop(key, None)
        self._keys, self._first_rows = self._keys[kept], self._first_rows[kept]

    def add(self, key: int, episodes: Episodes) -> None:
        """Copies a block in, so that nothing keeps the sender's memory alive."""
        columns = dict(episodes.columns)
        self._start_counts[key] = {}
        for name in episodes.start_columns:
            starts = episodes.starts(name)
            self._start_counts[key][name] = len(starts)
            columns[_START_ROW + name] = np.resize(starts.astype(np.int32), episodes.rows)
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

    def count_starts(self, keys: Array, column: str) -> Array:
        """Returns how many starts a column marks in each of the blocks `keys`."""
        blocks = [self._start_counts[key] for key in keys.tolist()]
        if column not in blocks[0]:
            raise LookupError(f"windows cannot start there: {unknown('column of decisions', column, blocks[0])}")
        return np.array([counts[column] for counts in blocks])

    def gather(self, keys: Array, numbers: Array, later: Array, spec: WindowSpec) -> Windows:
        """Returns the windows at the `numbers`-th starts of the blocks `keys`."""
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        missing = keys[self._keys[places] != keys]
        if len(missing):
            raise LookupError(f"block {missing[0]} is not in this shard")
        first_rows = self._first_rows[places] % self._capacity
        start_rows = self._columns[_START_ROW + start_column(spec.at_decisions)]
        offsets = start_rows.take(first_rows + numbers, mode="wrap")
        return cut_windows(self._columns, first_rows + offsets, later, spec)

    def _grow(self, like: dict[str, Array], oldest: int, capacity: int) -> None:
        live = np.arange(oldest, self._end)
        for name, example in like.items():
            grown = np.zeros((capacity, *example.shape[1:]), example.dtype)
            if len(live):
                grown[live % capacity] = self._columns[name][live % self._capacity]
            self._columns[name] = grown
        self._capacity = capacity
