"""Copy finished runs' configs, evaluations and visit counts, without weights, in place of earlier copies.

python benchmarks/keep.py results benchmarks/curves/NAME
"""

from __future__ import annotations

from pathlib import Path

import typer

from echelon.reports import visits
from echelon.runs.folder import CONFIG, find_runs
from echelon.runs.progress import read_status
from echelon.runs.stores import absolute, relative, write


def main(directory: Path, to: Path) -> None:
    for run in find_runs(directory):
        copy = to / run.path.name
        if read_status(run)["state"] != "done" or copy.resolve() == absolute(run.path):
            continue
        for earlier in copy.glob("attempts/*/*.json"):
            earlier.unlink()
        for file in (run.path / CONFIG, *run.path.glob("attempts/*/*.json")):
            write(copy / relative(file, run.path), file.read_bytes())
        if grids := visits.read_visits(run):
            write(copy / visits.KEPT, visits.serialise(grids))


if __name__ == "__main__":
    typer.run(main)
