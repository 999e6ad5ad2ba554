"""Copy runs' configs and evaluation curves, without weights, to benchmarks/curves: python benchmarks/keep.py DIR"""

from __future__ import annotations

import shutil
from pathlib import Path

import typer

from echelon.runs.folder import CONFIG, find_runs


def main(directory: Path) -> None:
    for run in find_runs(directory):
        for file in (run.path / CONFIG, *run.path.glob("attempts/*/*.json")):
            copy = Path(__file__).parent / "curves" / run.path.name / file.relative_to(run.path)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)


if __name__ == "__main__":
    typer.run(main)
