"""A replay shard: its share of every table, in memory and in the episode log."""

from collections import defaultdict
from collections.abc import Container, Sequence

from echelon.core.arrays import Array
from echelon.core.storage import Location
from echelon.replay.episodes import Episodes
from echelon.replay.log import LogWriter, read_log
from echelon.replay.ring import Ring
from echelon.replay.windows import Windows, WindowSpec


class Shard:
    """Shard `number` of `count`, which owns the blocks whose key % count is `number`, and logs them in `attempt`."""

    def __init__(
        self, number: int, count: int, replay_steps: int, attempt: Location, unlogged: Container[str] = ()
    ) -> None:
        self._number = number
        self._count = count
        self._attempt = attempt
        self._unlogged = unlogged  # the tables that are kept in memory only
        # Room for last observations and the incoming round, so that a ring seldom has to grow.
        self._tables: dict[str, Ring] = defaultdict(lambda: Ring(int(1.05 * replay_steps / count)))
        self._logs: dict[str, LogWriter] = {}

    def insert(self, table: str, key: int, episodes: Episodes, first_key: int) -> None:
        """Stores a block, once however often it is sent, and drops the blocks before `first_key`."""
        ring = self._tables[table]
        ring.evict(first_key)
        if key in ring:
            return
        ring.add(key, episodes)
        if table in self._unlogged:
            return
        if table not in self._logs:
            self._logs[table] = LogWriter(self._attempt, f"{table}-{key:09d}.arrow")
        self._logs[table].append(key, episodes)

    def count_starts(self, table: str, keys: Array, column: str) -> Array:
        return self._tables[table].count_starts(keys, column)

    def gather(self, table: str, keys: Array, numbers: Array, later: Array, spec: WindowSpec) -> Windows:
        return self._tables[table].gather(keys, numbers, later, spec)

    def seal(self) -> list[tuple[str, int, Location]]:
        """Closes the open log files. Returns each one's table, newest key and path."""
        logs, self._logs = self._logs, {}
        for log in logs.values():
            log.close()
        return [(table, log.last_key, log.path) for table, log in logs.items()]

    def restore(self, table: str, paths: Sequence[Location], first_key: int) -> None:
        """Takes this shard's blocks from log files that any number of shards wrote."""
        for path in paths:
            for key, episodes in read_log(path):
                if key >= first_key and key % self._count == self._number:
                    self._tables[table].add(key, episodes)
