"""Exact mixing: how many rows of each batch come from each table."""

from collections.abc import Mapping
from fractions import Fraction
from math import ceil, floor


class Mixer:
    """Splits batches so that each one, and the running total, is within one row of every table's share.

    Each table gets the whole part of its share of every batch. Handing out the rows left over is the
    problem of proportionally fair scheduling on several processors, which the PD² rule solves exactly
    (Anderson and Srinivasan). Plain rounding can be two rows out once there are three tables.
    """

    def __init__(self, mix: Mapping[str, float], batch: int) -> None:
        shares = {table: Fraction(str(share)) for table, share in mix.items()}
        rows = {table: share * batch / sum(shares.values()) for table, share in shares.items()}
        self._whole = {table: floor(exact) for table, exact in rows.items()}
        self._rates = {table: exact % 1 for table, exact in rows.items() if exact % 1}
        self._spare = batch - sum(self._whole.values())
        self.batches = 0
        self.rows = dict.fromkeys(mix, 0)  # so far. With `batches`, this is the mixer's whole state

    def next(self) -> dict[str, int]:
        """Returns the next batch's rows from each table."""
        counts = dict(self._whole)
        owed = [table for table, rate in self._rates.items() if self._extra(table) < rate * (self.batches + 1)]
        for table in sorted(owed, key=self._priority)[: self._spare]:
            counts[table] += 1
        self.batches += 1
        for table, count in counts.items():
            self.rows[table] += count
        return counts

    def _extra(self, table: str) -> int:
        """Returns how many of the rows left over a table has had so far."""
        return self.rows[table] - self._whole[table] * self.batches

    def _priority(self, table: str) -> tuple[int, bool, int]:
        """Returns PD²'s order: the earliest deadline, then a window that overlaps the next, then the longest chain."""
        rate = self._rates[table]
        due = (self._extra(table) + 1) / rate
        chain = ceil(ceil(ceil(due) * (1 - rate)) / (1 - rate)) if 2 * rate >= 1 else 0
        return ceil(due), due.denominator == 1, -chain
