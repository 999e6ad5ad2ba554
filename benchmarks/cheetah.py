"""Whole commands on HalfCheetah, on two cores, from the start of the process."""

import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from .comparison import Comparison, Effort
from .peers.installed import RLLIB, SB3, require
from .peers.job import Job
from .processes import Timed, echelon, on_cores, progress, scratch, timed
from .updates import CHEETAH, SMALL
from .wiring import experiment

_MOST_STEPS = 1_000_000


def _sb3_threads(small: bool) -> int:
    """Returns whichever of one thread and two suits it better here. The trial is not on its clock."""
    from .peers import sb3

    update = sb3.updating(sb3.agent(CHEETAH, small), 1000)
    one, two = Effort(repeats=3).rates(sb3.on_threads(update, 1), sb3.on_threads(update, 2), seconds=0.3)
    return 1 if max(one) > max(two) else 2


@on_cores(2)
def _steps(steps: int, seed: int, threads: int) -> tuple[float, float]:
    with scratch() as folder:
        settings = SMALL | {"steps": steps, "seed": seed, "eval_every": steps, "eval_episodes": 1}
        ours = timed(echelon("train", "td3", CHEETAH, "--out", folder / "run", settings=settings))
        job = Job(task=CHEETAH, seed=seed, steps=steps, every=steps, episodes=1, threads=threads, folder=folder)
        same = {"small": True, "warmup": 0}  # Echelon makes up the updates of its warm-up
        return ours.seconds, timed(job.model_copy(update=same).command("sb3")).seconds


def steps(effort: Effort) -> Iterator[Comparison]:
    require(SB3)
    count = effort.size(100_000, 1000)
    threads = _sb3_threads(small=True)
    ours, theirs = zip(*(_steps(count, seed, threads) for seed in range(effort.times(1))), strict=True)
    what = f"{count:,} steps of TD3 on {CHEETAH}, two cores, 128×128, batch 128, one update a step"
    note = f"One evaluation episode at the end. {SB3} on {threads} of 2 threads, the faster choice"
    yield Comparison(what, "s", ours, SB3, theirs, at_least=2, speedup=True, note=note)


@on_cores(2)
def _race(
    command: list[str], returns: Callable[[], list[tuple[int, float]]], target: float, cap: float = math.inf
) -> tuple[Timed, str]:
    """Runs a command until one of its `returns` reaches the target. Returns its time, and how far it came in words."""
    seen: list[tuple[int, float]] = []

    def reached() -> bool:
        seen[:] = returns()
        return any(value >= target for _, value in seen)

    run = timed(command, reached, cap)
    if run.reached:
        return run, f"reached at {next(at for at, value in seen if value >= target):,} steps"
    had = f"at best {max(value for _, value in seen):,.0f} in {seen[-1][0]:,} steps" if seen else "no evaluation yet"
    return run, f"not reached in {run.seconds:,.0f} s, with {had}"


def _echelon_race(out: Path, seed: int, target: float, every: int, episodes: int) -> tuple[Timed, str]:
    settings = {"steps": _MOST_STEPS, "seed": seed, "eval_every": every, "eval_episodes": episodes}
    command = echelon("train", "td3", CHEETAH, "--out", out, settings=settings)

    def returns() -> list[tuple[int, float]]:
        return [(each.steps, each.outcomes["return"]) for run in progress(out) for each in run.evaluations]

    return _race(command, returns, target)


def to_return(effort: Effort) -> Iterator[Comparison]:
    """Every side evaluates as Echelon does by default: as often, as many episodes in one batch, without noise."""
    require(SB3, RLLIB)
    defaults = experiment("td3", CHEETAH).settings
    target = effort.size(4000, -1000)
    seeds = range(effort.times(1))
    every, episodes = effort.size((defaults.eval_every, defaults.eval_episodes), (1000, 2))
    peers = {f"{SB3} TD3": ("sb3", _sb3_threads(small=False)), f"{RLLIB} SAC": ("rllib", 2)}
    ours: list[tuple[Timed, str]] = []
    theirs: dict[str, list[tuple[Timed, str]]] = {peer: [] for peer in peers}
    for seed in seeds:
        with scratch() as out:
            ours.append(_echelon_race(out, seed, target, every, episodes))
        print(f"Echelon, seed {seed}: {ours[-1][0].seconds:.0f} s, {ours[-1][1]}", file=sys.stderr)
        if not ours[-1][0].reached:
            yield Comparison(
                f"Time to a return of {target:,}", "s", [math.inf], note=f"Missed by seed {seed}: {ours[-1][1]}"
            )
            return
        for peer, (module, threads) in peers.items():
            with scratch() as folder:
                job = Job(
                    task=CHEETAH, seed=seed, steps=_MOST_STEPS, every=every, episodes=episodes, threads=threads,
                    folder=folder, warmup=effort.size(10_000, 900),
                )  # fmt: skip
                theirs[peer].append(_race(job.command(module), job.returns, target, effort.cap * ours[-1][0].seconds))
            if seed == seeds[-1]:
                sides = {"Echelon": ours, peer: theirs[peer]}
                yield Comparison(
                    f"Time to a return of {target:,} on {CHEETAH}, two cores, each as its makers advise",
                    "s",
                    [run.seconds for run, _ in ours],
                    peer,
                    [run.seconds for run, _ in theirs[peer]],
                    at_least=3,
                    speedup=True,
                    capped=not all(run.reached for run, _ in theirs[peer]),
                    note=" ".join(f"{side}: {'; '.join(told for _, told in runs)}." for side, runs in sides.items())
                    + f" {episodes} episodes every {every:,} steps; a peer gets {effort.cap:g}× Echelon's time",
                )
