"""What the driver knows of the replay tables. The episodes themselves are in the shards."""

from collections.abc import Iterable, Sequence

import numpy as np

from echelon.actors.collector import Receipt
from echelon.actors.visits import NO_VISITS, merge_visits
from echelon.orchestration.training.own_metrics import lane_means
from echelon.replay.index import TableIndex
from echelon.runs.checkpoints import Groups


class Tables:
    """For each table, the index of the blocks that it holds, and the places where its behaviour has been."""

    def __init__(self, names: Iterable[str], capacity: int) -> None:
        self.indexes = {name: TableIndex() for name in names}
        self._visits = dict.fromkeys(self.indexes, NO_VISITS)
        self._capacity = capacity

    def add_round(self, table: str, receipts: Sequence[Receipt]) -> dict[str, float]:
        """Adds the lanes that one table received in one round, and returns their metrics."""
        self.indexes[table] = self.indexes[table].after([receipt.block for receipt in receipts], self._capacity)
        self._visits[table] = merge_visits(np.concatenate([self._visits[table], *(each.visits for each in receipts)]))
        metrics = lane_means([receipt.outcomes for receipt in receipts])
        metrics["replay_steps"] = self.indexes[table].steps
        if len(self._visits[table]):
            metrics["cells_visited"] = len(self._visits[table])
        return metrics

    def state(self) -> Groups:
        return {name: {"blocks": index.blocks, "visits": self._visits[name]} for name, index in self.indexes.items()}

    def restore(self, state: Groups) -> None:
        for name, arrays in state.items():
            self.indexes[name] = TableIndex(arrays["blocks"])
            self._visits[name] = arrays["visits"]
