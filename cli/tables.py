"""Results as text for people."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from echelon.core.errors import several
from echelon.runs.progress import clock


def show_runs(runs: Sequence[Mapping[str, Any]]) -> None:
    notes = [f"{run['path']}: {note}" for run in runs for note in (run["error"], *run["changes"]) if note]
    print("\n".join([*run_lines(runs), *notes]) if runs else "No runs.", flush=True)


def show_pruned(runs: Sequence[Mapping[str, Any]], dry_run: bool) -> None:
    for run in runs:
        if run["kept"]:
            print(f"Kept {run['path']}: {run['kept']}")
    pruned = [run for run in runs if run["bytes"]]
    if not pruned:
        return print("No finished run has replay to delete.")
    megabytes = sum(run["bytes"] for run in pruned) / 1e6
    print(
        f"{'Would delete' if dry_run else 'Deleted'} the replay of {several(len(pruned), 'run')}, {megabytes:,.1f} MB. "
        "A pruned run cannot be extended with more --steps. Its weights, metrics and reports stay as they are."
    )


def run_lines(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        (
            run["state"] + (f" on {run['holder']}" if "holder" in run else ""),
            f"{run['steps']:,}",
            clock(run["seconds"]),
            _number(run["success"]),
            _number(run["return"]),
            f"{run['solved_at_steps']:,} ({clock(run['solved_at_seconds'])})" if run["solved_at_steps"] else "-",
            run["path"] if "://" in run["path"] else min(run["path"], os.path.relpath(run["path"]), key=len),
        )
        for run in runs
    ]
    return _lines(("state", "steps", "time", "success", "return", "solved at", "run"), rows)  # names can be long


def show_cost(cost: Mapping[str, Any], cores: int) -> None:
    largest, hours = cost["largest"], cost["core_hours"]
    notes = [f"{cost['repeated']:,} more are repeats"] * bool(cost["repeated"])
    notes += [f"{cost['done']:,} are done"] * bool(cost["done"])
    gpus = f", {largest['gpus']:g} GPUs" if largest["gpus"] else ""
    rows = [
        ("runs", "; ".join([f"{len(cost['runs']):,}", *notes])),
        ("largest run", f"{largest['cpus']:g} CPUs on a cluster{gpus}, {largest['memory_bytes'] / 1e9:,.1f} GB"),
        ("time", f"about {hours:,.2f} core-hours, or {clock(hours * 3600 / cores)} on this machine's {cores} cores"),
        ("disk", f"about {cost['disk_bytes'] / 1e9:,.2f} GB"),
        *[("not here", cost["refused_here"])] * bool(cost["refused_here"]),
        *(("would fail", refusal) for refusal in cost["refused_folders"].values()),
    ]
    _show(("suite", cost["name"]), rows)


def show_jobs(jobs: Sequence[Mapping[str, Any]]) -> None:
    rows = [(j["id"], j["state"], time.strftime("%F %T", time.localtime(j["started"])), j["out"]) for j in jobs]
    _show(("job", "state", "started", "out"), rows) if jobs else print("No jobs.")


def show_evaluation(result: Mapping[str, Any]) -> None:
    _show(list(result), [[_number(v) if v is None or isinstance(v, float) else str(v) for v in result.values()]])


def show_catalogue(catalogue: Mapping[str, Mapping[str, str]]) -> None:
    for kind, entries in catalogue.items():
        _show((kind, ""), entries.items())
        print()
    print("A method can also be your own file.py:name, and a task any Gymnasium id with continuous actions.")


def _show(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print("\n".join(_lines(header, rows)))


def _lines(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Nothing is cut short. Rich's own tables take seconds for a large suite."""
    table = [header, *rows]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    return [
        "".join(c + " " * (w + 2 - cell_len(c)) for c, w in zip(row, widths, strict=True)).rstrip() for row in table
    ]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2f}"
