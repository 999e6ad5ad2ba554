"""`echelon status --watch`."""

from __future__ import annotations

import json
import time
from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from echelon.cli import tables

_RETRY_SECONDS = 3  # for which a failed attempt may look like the end
_ORDER = ("running", "failed", "interrupted", "waiting", "done")


def watch(read: Callable[[], list[dict[str, Any]]], as_json: bool) -> None:
    """Until no run is running or waiting. A terminal is redrawn; a pipe gets each change."""
    console, before = Console(markup=False, emoji=False, highlight=False), None
    until = 0.0
    redrawn = console.is_terminal and not as_json
    with Live(console=console, auto_refresh=False, transient=True) if redrawn else nullcontext() as live:
        while True:
            began, runs = time.monotonic(), read()
            states = Counter(run["state"] for run in runs)
            if not runs or states["running"] or states["waiting"]:
                until = began + _RETRY_SECONDS
            elif began > until or states["done"] == len(runs):
                break
            count = ", ".join(f"{states[state]:,} {state}" for state in _ORDER if states[state]) or "No runs yet."
            if isinstance(live, Live):
                first = sorted(runs, key=lambda run: _ORDER.index(run["state"]))[: max(1, console.height - 3)]
                live.update(
                    Text("\n".join([count, *tables.run_lines(first)]), no_wrap=True, overflow="ellipsis"), refresh=True
                )
            elif runs != before:
                active = [run for run in runs if run["state"] == "running"]
                print(json.dumps(runs) if as_json else count, flush=True)
                if active and not as_json:
                    tables.show_runs(active)
            before = runs
            time.sleep(max(1, 4 * (time.monotonic() - began)))
    print(json.dumps(runs)) if as_json else tables.show_runs(runs)
