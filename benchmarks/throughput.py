"""Training on Ray beside bare physics: python benchmarks/throughput.py [--seed N] [--steps N] [-- TRAIN OPTIONS]

Runs `echelon train hiro AntMaze` as a user would, and prints its steps per second, with evaluation steps and
start-up counted, as a share of what MuJoCo alone does on one core. Use a quiet machine.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import psutil
import pyarrow.compute as pc
import typer

from echelon.envs.maze_batch import MazeBatch
from echelon.envs.maze_model import PHYSICS_STEPS
from echelon.envs.mazes import EPISODE_STEPS, MAZES
from echelon.orchestration import load

_BARE_ENVS = 8
_BARE_EPISODES = 8  # in each environment


def bare_steps_per_second(task: str) -> float:
    """Nothing but MuJoCo's batched step, on the same model, under random torques."""
    batch, rng, seconds = MazeBatch(MAZES[task], _BARE_ENVS), np.random.default_rng(0), 0.0
    ctrl = batch.physics.ctrl
    for _ in range(_BARE_EPISODES):
        batch.reset(rng, evaluation=False)
        actions = rng.uniform(-1, 1, (EPISODE_STEPS, *ctrl.shape))
        began = time.perf_counter()
        for action in actions:
            ctrl[:] = action
            batch.physics.step(nstep=PHYSICS_STEPS)
        seconds += time.perf_counter() - began
    return _BARE_ENVS * _BARE_EPISODES * EPISODE_STEPS / seconds


def watch(command: list[str]) -> tuple[float, int, int]:
    """A command's seconds, and the peak of its processes' memory: with shared pages counted once, and in each."""
    began, once, in_each = time.perf_counter(), 0, 0
    process = subprocess.Popen(command, stdout=sys.stderr)
    while process.poll() is None:
        sizes = []
        with suppress(psutil.Error):
            driver = psutil.Process(process.pid)
            sizes = [member.memory_full_info() for member in (driver, *driver.children(recursive=True))]
        once = max(once, sum(getattr(size, "pss", size.rss) for size in sizes))
        in_each = max(in_each, sum(size.rss for size in sizes))
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
    if process.returncode:
        raise typer.Exit(process.returncode)
    return time.perf_counter() - began, once, in_each


def main(
    options: Annotated[list[str] | None, typer.Argument(help="Further options of `echelon train`, after --.")] = None,
    method: str = "hiro",
    task: str = "AntMaze",
    seed: int = 0,
    steps: str | None = None,
    out: Annotated[Path | None, typer.Option(help="Keep the run in this new folder.")] = None,
) -> None:
    if out and out.exists():
        raise typer.BadParameter(f"{out} exists, and a resumed run would not be a fair measure")
    with tempfile.TemporaryDirectory() as scratch:
        out = out or Path(scratch)
        flags = [f"--seed={seed}", f"--out={out}", *([f"--steps={steps}"] if steps else []), *(options or [])]
        before = bare_steps_per_second(task)
        seconds, once, in_each = watch([sys.executable, "-m", "echelon.cli", "train", method, task, *flags])
        after = bare_steps_per_second(task)
        run = load(out)
        lengths = run.metrics.filter(pc.match_like(pc.field("name"), "eval/%/steps"))["value"]
        evaluated = round(pc.sum(lengths).as_py() * run.config["settings"]["eval_episodes"])
        trained = sum(pc.sum(grid["steps"]).as_py() for grid in run.visits.values())
    bare, rate = (before + after) / 2, (trained + evaluated) / seconds
    print(f"bare physics, one core  {bare:,.0f} steps/s ({before:,.0f} before, {after:,.0f} after)")
    print(f"training                {rate:,.0f} steps/s ({trained:,} + {evaluated:,} evaluated in {seconds:.0f} s)")
    print(f"ratio                   {rate / bare:.0%}")
    print(f"peak memory             {once / 1e9:.2f} GB ({in_each / 1e9:.2f} GB if each process counts shared pages)")


if __name__ == "__main__":
    typer.run(main)
