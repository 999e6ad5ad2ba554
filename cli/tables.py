"""Results as text for people."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from ..runs.progress import clock


def show_runs(runs: Sequence[Mapping[str, Any]]) -> None:
    if not runs:
        print("No runs.")
        return
    rows = [
        (
            min(run["path"], os.path.relpath(run["path"]), key=len),
            run["state"],
            f"{run['steps']:,}",
            clock(run["seconds"]),
            _number(run["success"]),
            _number(run["return"]),
            f"{run['solved_at_steps']:,} ({clock(run['solved_at_seconds'])})" if run["solved_at_steps"] else "-",
        )
        for run in runs
    ]
    _show(("run", "state", "steps", "time", "success", "return", "solved at"), rows)
    for run in runs:
        if run["error"]:
            print(f"{run['path']}: {run['error']}")


def show_evaluation(result: Mapping[str, Any]) -> None:
    _show(list(result), [[_number(v) if v is None or isinstance(v, float) else str(v) for v in result.values()]])


def show_catalogue(catalogue: Mapping[str, Mapping[str, str]]) -> None:
    for kind, entries in catalogue.items():
        _show((kind, ""), entries.items())
        print()
    print("A method can also be your own file.py:name, and a task any Gymnasium id with continuous actions.")


def _show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    # Wide enough that no path or number is ever cut short.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(table)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}"
