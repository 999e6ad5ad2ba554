"""How well suites use a machine, and how they scale: python benchmarks/suites.py busy|scale"""

from __future__ import annotations

import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from echelon.core.hardware import cores
from echelon.orchestration import dry_run, load, status
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import read_suite
from echelon.runs.folder import RunFolder

app = typer.Typer(add_completion=False)
_FINISHED = Path(__file__).parent / "curves/hiro-AntMaze-seed0/attempts"


def timed(*words: object, repeats: int = 1) -> float:
    """The least wall time of an `echelon` command."""
    times = []
    for _ in range(repeats):
        began = time.monotonic()
        subprocess.run([sys.executable, "-m", "echelon.cli", *map(str, words)], check=True, stdout=subprocess.DEVNULL)
        times.append(time.monotonic() - began)
    return min(times)


@app.command()
def busy(
    method: str = "hiro",
    task: str = "AntMaze",
    seeds: int = 4,
    steps: str = "1M",
    in_process: bool = False,
    out: Annotated[Path | None, typer.Option(help="Keep the runs in this new folder.")] = None,
) -> None:
    """The share of all cores' time, from the command's start to its end, that goes into the workers' own work."""
    with tempfile.TemporaryDirectory() as folder:
        file, out = Path(folder, "busy.toml"), out or Path(folder, "out")
        file.write_text(f"methods = {method!r}\ntasks = {task!r}\nseeds = {seeds}\nsteps = {steps!r}")
        wall = timed("suite", file, "--out", out, *["--in-process"] * in_process)
        seconds: Counter[str] = Counter()
        for run in status(out):
            rows = load(run["path"]).metrics.to_pylist()
            seconds.update({r["name"].split("/")[-1]: r["value"] for r in rows if r["name"].startswith("speed/cpu/")})
    print(f"{wall:,.0f} s on {cores()} cores")
    for kind, value in [*seconds.items(), ("all", seconds.total())]:
        print(f"{kind:12}{value / wall / cores():6.1%}")


@app.command()
def scale() -> None:
    """Seconds for a dry run and for `status`, where every run has the record of a finished one."""
    with tempfile.TemporaryDirectory() as folder:
        study = timed("suite", "hierarchy-study", "--dry-run", "--out", folder, repeats=3)
        print(f"hierarchy-study --dry-run: {study:.2f} s")
        for size in (500, 5000):
            file, out = Path(folder, "scale.toml"), Path(folder, str(size))
            horizons = [*range(1, size // 50 + 1)]
            sweep = f"sweep.c_train = {horizons}\nsweep.c_expl = {[*range(1, 11)]}"
            file.write_text(f"methods = 'hiro'\ntasks = 'AntMaze'\nseeds = 5\n{sweep}")
            new = timed("suite", file, "--dry-run", "--out", out, repeats=3)
            for run in (run for launch in plan_suite(read_suite(str(file))) for run in launch.runs):
                RunFolder(out / run.name).create(run.config())
                shutil.copytree(_FINISHED, out / run.name / "attempts")
            assert dry_run(file, out=out)["done"] == size
            again, shown = timed("suite", file, "--dry-run", "--out", out, repeats=3), timed("status", out, repeats=3)
            print(
                f"{size:5,} runs: planning {new:.2f} s, planning over finished runs {again:.2f} s, status {shown:.2f} s"
            )


if __name__ == "__main__":
    app()
