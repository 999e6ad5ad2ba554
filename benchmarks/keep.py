"""Copy runs' configs, evaluations and visit counts, without weights, in place of earlier copies.

Failed and waiting runs are copied too, so that a report shows them, but never in place of a finished one.

python benchmarks/keep.py results benchmarks/curves/NAME
"""

from __future__ import annotations

from pathlib import Path

import typer

from echelon.core.storage import Location, absolute, relative, write
from echelon.reports import visits
from echelon.runs.folder import CONFIG, MARKER, RunFolder, find_runs
from echelon.runs.status import status_with_history


def _done(run: RunFolder) -> bool:
    config = run.config()
    return config is not None and status_with_history(run, config).state == "done"


def main(directory: Path, to: Path) -> None:
    for run in find_runs(directory):
        copy = to / run.path.name
        if copy.resolve() == absolute(run.path) or (_done(RunFolder(copy)) and not _done(run)):
            continue
        for earlier in copy.glob("attempts/*/*.json"):
            earlier.unlink()
        # A run that has not started is known by its lock file.
        marks: list[Location] = [*run.path.glob("attempts/*/*.json")] or [run.path / MARKER]
        for file in (run.path / CONFIG, *marks):
            write(copy / relative(file, run.path), file.read_bytes())
        if grids := visits.read_visits(run):
            write(copy / visits.KEPT, visits.serialise(grids))


if __name__ == "__main__":
    typer.run(main)
