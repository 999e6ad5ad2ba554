"""Copy runs' configs, evaluations and visit counts, without weights, to benchmarks/curves.

python benchmarks/keep.py DIR
"""

from __future__ import annotations

from pathlib import Path

import typer

from echelon.reports import visits
from echelon.runs.folder import CONFIG, find_runs
from echelon.runs.stores import relative, write


def main(directory: Path) -> None:
    for run in find_runs(directory):
        copy = Path(__file__).parent / "curves" / run.path.name
        for file in (run.path / CONFIG, *run.path.glob("attempts/*/*.json")):
            write(copy / relative(file, run.path), file.read_bytes())
        if grids := visits.read_visits(run):
            write(copy / visits.KEPT, visits.serialise(grids))


if __name__ == "__main__":
    typer.run(main)
