"""Where a run's behaviours went: for each table, rows of a cell's x, its y, and the steps spent in it."""

from __future__ import annotations

import json
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from echelon.runs.checkpoints import manifests
from echelon.runs.folder import RunFolder

KEPT = "visits.json"  # in a copy of a run that has no checkpoints
Grids = dict[str, NDArray[np.int64]]


def read_visits(folder: RunFolder) -> Grids:
    """Only the one file is checked against its manifest: a suite's whole checkpoints come to gigabytes."""
    unreadable = suppress(OSError, ValueError, KeyError, TypeError, AttributeError)
    for _, checkpoint in manifests(folder.attempts()):
        with unreadable:  # a live run may delete it meanwhile
            if checkpoint and checkpoint.arrays["tables"].intact(folder):
                tables = checkpoint.load(folder, "tables")
                return {table: arrays["visits"] for table, arrays in tables.items() if len(arrays["visits"])}
    with unreadable:
        kept = json.loads((folder.path / KEPT).read_bytes())
        return {table: np.array(rows, np.int64).reshape(-1, 3) for table, rows in kept.items() if rows}
    return {}


def serialise(grids: Grids) -> bytes:
    return json.dumps({table: grid.tolist() for table, grid in grids.items()}, separators=(",", ":")).encode()
