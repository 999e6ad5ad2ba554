"""Copy runs' configs and evaluation curves, without weights, to benchmarks/curves: python benchmarks/keep.py DIR"""

from __future__ import annotations

from pathlib import Path

import typer

from echelon.runs.folder import CONFIG, find_runs
from echelon.runs.stores import relative, write


def main(directory: Path) -> None:
    for run in find_runs(directory):
        for file in (run.path / CONFIG, *run.path.glob("attempts/*/*.json")):
            write(Path(__file__).parent / "curves" / run.path.name / relative(file, run.path), file.read_bytes())


if __name__ == "__main__":
    typer.run(main)
