"""What a user waits for: the commands that only read, and every method through the command line and Python."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from echelon.methods.registry import METHODS
from echelon.orchestration import RoomsSettings
from echelon.orchestration.config.recipes import find_recipe

from .comparison import Comparison, Effort
from .processes import echelon, on_cores, scratch, timed

_SIZES = {"AntMaze": (10_000, 40_000), "Rooms6": (20_000, 200_000)}
_EPISODES = 2  # a full evaluation would be most of so short a run


def reading(effort: Effort) -> Iterator[Comparison]:
    commands = {"--help": [], "list": [], "status": [Path(__file__).parent / "curves"]}
    seconds: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(1 + effort.times()):  # the first turn fills the caches
        for name, words in commands.items():
            began = time.perf_counter()
            subprocess.run(echelon(name, *words), check=True, stdout=subprocess.DEVNULL)
            seconds[name].append(time.perf_counter() - began)
    for name, times in seconds.items():
        yield Comparison(f"`echelon {name}`", "s", times[1:], at_most=0.5)


@on_cores(2)
def _seconds(method: str, task: str, settings: Mapping[str, object], python: bool) -> float:
    with scratch() as out:
        call = f"from echelon.orchestration import train; train({method!r}, {task!r}, out={str(out)!r}, **{settings})"
        typed = echelon("train", method, task, "--out", out, settings=settings)
        return timed([sys.executable, "-c", call] if python else typed).seconds


def methods(effort: Effort) -> Iterator[Comparison]:
    for method in effort.size([*METHODS], ["hiro", "ppo"]):
        task = "Rooms6" if issubclass(find_recipe(method).settings, RoomsSettings) else "AntMaze"
        for steps in effort.size(_SIZES[task][:], (5000,)):
            settings = {"steps": steps, "eval_episodes": _EPISODES}
            turns = [
                [_seconds(method, task, settings, python) for python in (False, True)] for _ in range(effort.times(1))
            ]
            typed, called = zip(*turns, strict=True)
            what = f"`echelon train {method} {task}`, {steps:,} steps on Ray, start included"
            yield Comparison(what, "s", typed, "`train()` in Python", called)
