"""Reading where a run's agents went in training."""

import json
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from echelon.runs.checkpoints import manifests
from echelon.runs.folder import RunFolder

Visits = dict[str, NDArray[np.int64]]  # by table: [cells, 3], with a cell's x, its y, and the steps spent in it
_WITHOUT_CHECKPOINTS = "visits.json"  # where a copy of a run folder that has no weights keeps them
UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


def read_visits(folder: RunFolder) -> Visits:
    """Returns the newest visit counts that are intact, or none.

    Only the one file is checked against its manifest: a suite's whole checkpoints come to gigabytes.
    """
    for _, checkpoint in manifests(folder.attempts()):
        with suppress(*UNREADABLE):  # a live run may delete it meanwhile
            if checkpoint and checkpoint.arrays["tables"].intact(folder):
                tables = checkpoint.load(folder, "tables")
                return {table: arrays["visits"] for table, arrays in tables.items() if len(arrays["visits"])}
    with suppress(*UNREADABLE):
        return visits_from_lists(json.loads((folder.path / _WITHOUT_CHECKPOINTS).read_bytes()))
    return {}


def visits_from_lists(tables: Mapping[str, list[list[int]]]) -> Visits:
    return {table: np.array(rows, np.int64).reshape(-1, 3) for table, rows in tables.items() if rows}
