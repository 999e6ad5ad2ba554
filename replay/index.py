"""What a table holds at one round, without the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from echelon.core.arrays import Array


class Block(NamedTuple):
    """The episodes of one lane in one round. Its key is round × lanes + lane, and its shard key % shards."""

    key: int
    round: int
    steps: int
    decisions: int


@dataclass(frozen=True)
class TableIndex:
    """The newest whole rounds that fit a table. It is the same however the table is sharded."""

    blocks: Array = field(default_factory=lambda: np.zeros((0, len(Block._fields)), np.int64))

    def _column(self, name: str) -> Array:
        return self.blocks[:, Block._fields.index(name)]

    @property
    def steps(self) -> int:
        return int(self._column("steps").sum())

    @property
    def keys(self) -> Array:
        return self._column("key")

    @property
    def start_counts(self) -> dict[str, Array]:
        """Each block's steps and decisions, by the column that marks them. Only the shards count a level's own."""
        return {"remaining": self._column("steps"), "decision": self._column("decisions")}

    @property
    def first_key(self) -> int:
        """Blocks with lower keys will never be asked for again."""
        return int(self._column("key")[0]) if len(self.blocks) else 0

    def after(self, round_blocks: Sequence[Block], capacity: int) -> TableIndex:
        """Returns the index one round later. The newest round always stays."""
        whole = TableIndex(np.concatenate([self.blocks, sorted(round_blocks)]))
        rounds = whole._column("round")
        steps_to_end = np.cumsum(whole._column("steps")[::-1])[::-1]  # of each block and all newer ones
        too_old = rounds[steps_to_end > capacity]
        first_round = min(too_old[-1] + 1, rounds[-1]) if len(too_old) else 0
        return TableIndex(whole.blocks[rounds >= first_round])

    def draw(self, rng: np.random.Generator, count: int, sizes: Array) -> tuple[Array, Array]:
        """Draws uniformly among the blocks' `sizes` starts. Returns each one's block key, and its number there."""
        return self._located(sizes, rng.integers(sizes.sum(), size=count))

    def newest(self) -> tuple[Array, Array]:
        """Returns every step of the newest round, in order, in the form that `draw` gives."""
        rounds = self._column("round")
        sizes = np.where(rounds == rounds[-1], self._column("steps"), 0)
        return self._located(sizes, np.arange(sizes.sum()))

    def _located(self, sizes: Array, positions: Array) -> tuple[Array, Array]:
        """Turns positions in the whole table into block keys and numbers within those blocks."""
        ends = np.cumsum(sizes)
        blocks = np.searchsorted(ends, positions, side="right")
        return self._column("key")[blocks], positions - (ends - sizes)[blocks]
