"""Episodes as contiguous arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from echelon.core.arrays import Array

LEVEL_DECISION_PREFIX = "decision."


def start_column(decisions: bool | str) -> str:
    """Returns the column that is not zero where windows start: at any step, at a decision, or where a name says."""
    if isinstance(decisions, str):
        return decisions
    return "decision" if decisions else "remaining"


@dataclass(frozen=True)
class Episodes:
    """Whole episodes, one after another. An episode of T steps has T + 1 rows.

    Row t holds what was seen before step t, what was done and the reward for it. The extra row holds the
    true last observation, and zeros for the rest. Besides a behaviour's own, there are these columns:

    - `observation`, `goal`, `action` (within ±1), `reward`
    - `decision`: the behaviour chose anew at this step
    - `decision.NAME`, if there are any: one level of the behaviour chose anew
    - `remaining`: the steps from this row to the episode's end, so 0 on the extra row
    - `terminated`: on the extra row, the task ended by itself and not by a time limit
    """

    columns: Mapping[str, Array]

    @property
    def rows(self) -> int:
        return len(self.columns["remaining"])

    @property
    def start_columns(self) -> list[str]:
        """The columns that can mark where windows start."""
        return ["remaining", "decision", *(name for name in self.columns if name.startswith(LEVEL_DECISION_PREFIX))]

    def starts(self, decisions: bool | str) -> Array:
        """Returns the rows at which a window may start: every step, only the decisions, or those of a named column."""
        return np.flatnonzero(self.columns[start_column(decisions)])

    def split(self, rows: int) -> list[Episodes]:
        """Returns consecutive parts of whole episodes, each of about so many rows."""
        ends = np.flatnonzero(self.columns["remaining"] == 0) + 1
        passes_a_multiple = np.diff(ends // rows, prepend=0) > 0
        bounds = sorted({0, *ends[passes_a_multiple].tolist(), self.rows})
        parts = [slice(first, last) for first, last in pairwise(bounds)]
        return [Episodes({name: column[part] for name, column in self.columns.items()}) for part in parts]

    @staticmethod
    def join(parts: Sequence[Episodes]) -> Episodes:
        names = parts[0].columns
        return Episodes({name: np.concatenate([part.columns[name] for part in parts]) for name in names})
