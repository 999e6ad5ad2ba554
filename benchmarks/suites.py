"""How well suites use a machine, and how they scale: python benchmarks/suites.py busy|scale"""

import sys
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

sys.path.append(str(Path(__file__).parent.parent))  # run as a script, it has only its own folder on the path

from benchmarks.finished_runs import STEPS, copy_by_links, train_tiny_run
from benchmarks.processes import scratch, wall_seconds
from echelon.core.hardware import cores
from echelon.orchestration import dry_run, load, status
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import read_suite
from echelon.runs.folder import RunFolder

app = typer.Typer(add_completion=False)
_REPEATS = 3


def _least_seconds(*arguments: object) -> float:
    return min(wall_seconds(*arguments) for _ in range(_REPEATS))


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
    with scratch() as folder:
        file = folder / "busy.toml"
        file.write_text(f"methods = {method!r}\ntasks = {task!r}\nseeds = {seeds}\nsteps = {steps!r}")
        out = out or folder / "out"
        flags = ["--in-process"] if in_process else []
        wall = wall_seconds("suite", file, "--out", out, *flags)
        seconds: Counter[str] = Counter()  # of CPU, by kind of worker
        for run in status(out):
            rows = [row for row in load(run["path"]).metrics.to_pylist() if row["name"].startswith("speed/cpu/")]
            seconds.update({row["name"].split("/")[-1]: row["value"] for row in rows})
    print(f"{wall:,.0f} s on {cores()} cores")
    for kind, value in [*seconds.items(), ("all", seconds.total())]:
        print(f"{kind:12}{value / wall / cores():6.1%}")


@app.command()
def scale() -> None:
    """Seconds for a dry run and for `status`, where every run is a copy of a finished one."""
    with scratch() as folder:
        seconds = _least_seconds("suite", "hierarchy-study", "--dry-run", "--out", folder)
        print(f"hierarchy-study --dry-run: {seconds:.2f} s")
        finished = train_tiny_run(folder / "finished")
        for size in (500, 5000):
            _time_sweep(size, finished, folder)


def _time_sweep(size: int, finished: Path, folder: Path) -> None:
    seeds = 5
    c_expl = list(range(1, 11))
    c_train = list(range(1, size // (seeds * len(c_expl)) + 1))
    file = folder / "scale.toml"
    file.write_text(
        f"methods = 'hiro'\ntasks = 'AntMaze'\nseeds = {seeds}\nsteps = {STEPS}\n"
        f"sweep.c_train = {c_train}\nsweep.c_expl = {c_expl}"
    )
    out = folder / str(size)
    planning = _least_seconds("suite", file, "--dry-run", "--out", out)
    for launch in plan_suite(read_suite(str(file))):
        for run in launch.runs:
            RunFolder(out / run.name).create(run.config())
            copy_by_links(finished / "attempts", out / run.name / "attempts")
    assert dry_run(file, out=out)["done"] == size
    replanning = _least_seconds("suite", file, "--dry-run", "--out", out)
    listing = _least_seconds("status", out)
    print(f"{size:5,} runs: planning {planning:.2f} s, over finished runs {replanning:.2f} s, status {listing:.2f} s")


if __name__ == "__main__":
    app()
