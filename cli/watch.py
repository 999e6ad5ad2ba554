"""`echelon status --watch`."""

import json
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from echelon.cli import tables
from echelon.cli.output import show

Runs = list[dict[str, Any]]  # the status of each

_RETRY_SECONDS = 3  # for which a failed attempt may look like the end
_PAUSE_PER_READ = 4  # the pause between reads, in multiples of a read's duration, which spares a slow store
_STATES = ("running", "failed", "interrupted", "waiting", "stopped", "done")  # in the order in which they are shown
_OTHER_LINES = 3  # of the screen: the summary, the table's header and the cursor's


def watch(read: Callable[[], Runs], as_json: bool) -> None:
    """Shows the runs until none is running or waiting. A terminal is redrawn; a pipe gets each change."""
    console = Console(markup=False, emoji=False, highlight=False)
    if console.is_terminal and not as_json:
        with Live(console=console, auto_refresh=False, transient=True) as live:
            runs = _poll(read, lambda runs: live.update(_screen(runs, console.height), refresh=True))
    else:
        runs = _poll(read, _ChangePrinter(as_json))
    show(runs, tables.show_runs, as_json, indent=None)


def _poll(read: Callable[[], Runs], display: Callable[[Runs], None]) -> Runs:
    """Passes each reading to `display` while there is work to wait for, and returns the last."""
    wait_until = 0.0
    while True:
        began = time.monotonic()
        runs = read()
        states = {run["state"] for run in runs}
        if not runs or states & {"running", "waiting"}:
            wait_until = began + _RETRY_SECONDS
        elif began > wait_until or states == {"done"}:
            return runs
        display(runs)
        time.sleep(max(1, _PAUSE_PER_READ * (time.monotonic() - began)))


def _screen(runs: Runs, height: int) -> Text:
    """Returns the summary, and as many runs as fit, with the running ones first."""
    ordered = sorted(runs, key=lambda run: _STATES.index(run["state"]))
    visible = ordered[: max(1, height - _OTHER_LINES)]
    return Text("\n".join([_summary(runs), *tables.run_lines(visible)]), no_wrap=True, overflow="ellipsis")


class _ChangePrinter:
    """Prints a reading if it differs from the one before."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._previous: Runs | None = None

    def __call__(self, runs: Runs) -> None:
        if runs == self._previous:
            return
        self._previous = runs
        if self._as_json:
            print(json.dumps(runs), flush=True)
            return
        print(_summary(runs), flush=True)
        if running := [run for run in runs if run["state"] == "running"]:
            tables.show_runs(running)


def _summary(runs: Runs) -> str:
    counts = Counter(run["state"] for run in runs)
    return ", ".join(f"{counts[state]:,} {state}" for state in _STATES if counts[state]) or "No runs yet."
