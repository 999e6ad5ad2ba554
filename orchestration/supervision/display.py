"""Progress on standard error. One run gets a live bar on a terminal, and a suite gets a line for each event."""

import time
from collections.abc import Callable
from contextlib import suppress
from statistics import fmean
from typing import Protocol

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from echelon.core.storage import Location
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.training.attempt import AttemptNews
from echelon.runs.progress import Evaluation, clock
from echelon.runs.revision import changes
from echelon.runs.status import Status

Say = Callable[[str], None]
_RUN_LINE_SECONDS = 15
_SUITE_LINE_SECONDS = 60


def speaker(shown: bool) -> Say:
    """Returns a function that prints a line of progress. That it cannot be written never stops the work."""
    console = _console(shown)

    def say(text: str) -> None:
        with suppress(OSError):
            console.print(text)

    return say


def _console(shown: bool) -> Console:
    return Console(stderr=True, quiet=not shown, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Display(Protocol):
    """What the supervisor tells the user. `name` is that of a launch or a run."""

    def started(self, name: str, resumed: bool) -> None: ...

    def update(self, name: str, news: AttemptNews) -> None: ...

    def retrying(self, name: str, error: Exception) -> None: ...

    def taken_over(self, name: str) -> None: ...

    def done(self, name: str, status: Status) -> None: ...

    def failed(self, name: str, cause: str) -> None: ...

    def tick(self) -> None: ...


class RunDisplay:
    """Shows one run: every evaluation, and its speed and time left. `train` itself tells how the run ended."""

    def __init__(self, experiment: Experiment, path: Location, shown: bool) -> None:
        self._console = _console(shown)
        self._live = self._console.is_terminal and shown
        columns = BarColumn(bar_width=None), TextColumn("{task.description}", markup=False)
        self._bar = Progress(*columns, console=self._console, auto_refresh=False, expand=True, disable=not self._live)
        self._row = self._bar.add_task("starting", total=experiment.settings.steps)
        self._has_begun = False
        self._first_round: tuple[float, int] | None = None  # its time and steps. Speed is measured from there
        self._last_line = time.monotonic()
        self.say(
            f"Training {experiment.recipe.name} on {experiment.task.name}, seed {experiment.settings.seed}, in {path}"
        )
        if not experiment.task.repeatable:
            self.say(
                f"{experiment.task.name} does not follow its seed alone (does it draw only from self.np_random?), "
                "so this run is marked as not repeatable."
            )

    def __enter__(self) -> RunDisplay:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def say(self, text: str) -> None:
        with suppress(OSError):
            self._console.print(text)

    def started(self, name: str, resumed: bool) -> None:
        self._has_begun = False
        self._first_round = None

    def update(self, name: str, news: AttemptNews) -> None:
        for message in news.messages:
            self.say(message)
        if news.status and not self._has_begun:
            self._has_begun = True
            self._begin(news.status)
        for evaluation in news.evaluations:
            self.say(_evaluation_line(evaluation))
        if news.status and news.status.progress.main_steps > news.status.resumed_from_steps:
            self._show_progress(news.status)

    def retrying(self, name: str, error: Exception) -> None:
        self.say(f"{error} Going on from the last checkpoint.")

    def taken_over(self, name: str) -> None:
        self.say("Another job has taken the run over. Waiting for it to end.")

    def done(self, name: str, status: Status) -> None:
        return

    def failed(self, name: str, cause: str) -> None:
        return

    def tick(self) -> None:
        return

    def _begin(self, status: Status) -> None:
        if status.resumed_from_steps:
            self.say(
                " ".join([f"Resuming from {status.resumed_from_steps:,} steps.", *changes(status.progress.origins)])
            )

    def _show_progress(self, status: Status) -> None:
        steps, now = status.progress.main_steps, time.monotonic()
        self._first_round = self._first_round or (now, steps)
        then, steps_then = self._first_round
        parts = [f"{steps:,}/{status.target_steps:,} steps"]
        if steps > steps_then:
            speed = (steps - steps_then) / (now - then)
            parts += [f"{speed:,.0f}/s", f"{clock(max(0, status.target_steps - steps) / speed)} left"]
        line = "  ".join([*parts, *_scores(status)[:1]])
        self._bar.update(self._row, completed=steps, description=line, refresh=True)
        if not self._live and now - self._last_line >= _RUN_LINE_SECONDS:
            self._last_line = now
            self.say(line)


class SuiteDisplay:
    """Says when each run starts and ends, and now and then how far the suite has come."""

    def __init__(self, runs: int, say: Say) -> None:
        self._say = say
        self._total = runs
        self._ended = 0
        self._shares: dict[str, float] = {}  # of each live run's steps
        self._last_line = time.monotonic()

    def started(self, name: str, resumed: bool) -> None:
        self._say(f"{name}: {'resumed' if resumed else 'started'}")

    def update(self, name: str, news: AttemptNews) -> None:
        if news.ended:
            self._shares.pop(name, None)
        else:
            self._shares[name] = news.status.progress.main_steps / news.status.target_steps if news.status else 0

    def retrying(self, name: str, error: Exception) -> None:
        self._say(f"{name}: goes on from its last checkpoint: {error}")

    def taken_over(self, name: str) -> None:
        self._say(f"{name}: another job has taken it over")

    def done(self, name: str, status: Status) -> None:
        self._ended += 1
        self._say(f"{name}: done in {clock(status.progress.seconds)}, {', '.join(_scores(status))}. {self._summary()}")

    def failed(self, name: str, cause: str) -> None:
        self._ended += 1
        self._say(f"{name}: failed: {cause}")

    def tick(self) -> None:
        if time.monotonic() - self._last_line > _SUITE_LINE_SECONDS:
            self._last_line = time.monotonic()
            self._say(self._summary())

    def _summary(self) -> str:
        shares = self._shares.values()
        running = f"{len(shares):,}, on average {min(1, fmean(shares)):.0%} done" if shares else "0"
        return f"Ended here: {self._ended:,} of the {self._total:,} to do. Running: {running}."


def _scores(status: Status) -> list[str]:
    summary = status.progress.summary(next(iter(status.progress.agents)))
    return [f"{key} {summary[key]:,.2f}" for key in ("success", "return") if summary[key] is not None]


def _evaluation_line(evaluation: Evaluation) -> str:
    outcomes = [f"{key} {evaluation.outcomes[key]:,.2f}" for key in ("success", "return") if key in evaluation.outcomes]
    return f"{clock(evaluation.seconds)}  {evaluation.agent} at {evaluation.steps:,} steps: {', '.join(outcomes)}"
