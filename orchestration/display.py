"""Progress on standard error: a live bar on a terminal, and plain lines in a log."""

from __future__ import annotations

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from ..runs.progress import Evaluation, Status, clock
from ..runs.stores import Location
from .experiment import Experiment

_LINE_SECONDS = 15


def console(shown: bool) -> Console:
    return Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display:
    def __init__(self, experiment: Experiment, path: Location, shown: bool) -> None:
        self._console = console(shown)
        self._live = self._console.is_terminal and shown
        columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, expand=True, disable=not self._live)
        self._row = self._bar.add_task("starting", total=experiment.settings.steps)
        self.say(
            f"Training {experiment.recipe.name} on {experiment.task.name}, seed {experiment.settings.seed}, in {path}"
        )
        if not experiment.task.repeatable:
            self.say(
                f"{experiment.task.name} does not follow its seed alone (does it draw only from self.np_random?), "
                "so this run is marked as not repeatable."
            )

    def __enter__(self) -> Display:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        self._console.print(text)

    def begin(self, status: Status) -> None:
        if status.resumed_from_steps:
            self.say(f"Resuming from {status.resumed_from_steps:,} steps.")
        self._told = len(status.progress.evaluations)
        self._first_round: tuple[float, int] | None = None  # speed is measured from there, past the start-up
        self._last_line = time.monotonic()

    def update(self, status: Status) -> None:
        progress, now = status.progress, time.monotonic()
        for evaluation in progress.evaluations[self._told :]:
            self.say(_told(evaluation))
        self._told = len(progress.evaluations)
        then, steps_then = self._first_round = self._first_round or (now, progress.main_steps)
        parts = [f"{progress.main_steps:,}/{status.target_steps:,} steps"]
        if progress.main_steps > steps_then:
            speed = (progress.main_steps - steps_then) / (now - then)
            parts += [f"{speed:,.0f}/s", f"{clock(max(0, status.target_steps - progress.main_steps) / speed)} left"]
        latest = progress.summary(next(iter(progress.agents)))
        parts += [f"{key} {latest[key]:.2f}" for key in ("success", "return") if latest[key] is not None][:1]
        self._bar.update(self._row, completed=progress.main_steps, description="  ".join(parts), refresh=True)
        if not self._live and now - self._last_line >= _LINE_SECONDS:
            self._last_line = now
            self.say("  ".join(parts))


def _told(evaluation: Evaluation) -> str:
    outcomes = [f"{key} {evaluation.outcomes[key]:,.2f}" for key in ("success", "return") if key in evaluation.outcomes]
    return f"{clock(evaluation.seconds)}  {evaluation.agent} at {evaluation.steps:,} steps: {', '.join(outcomes)}"
