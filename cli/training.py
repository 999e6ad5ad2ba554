"""`train` and `suite`, here or under `submit` on a cluster."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from echelon.cli import tables
from echelon.cli.options import (
    Address,
    Assignments,
    Collectors,
    Device,
    Import,
    InProcess,
    Json,
    Preset,
    Redis,
    Shards,
    Steps,
    settings,
    working,
)
from echelon.core.errors import InputError
from echelon.core.terminal import surviving_lost_output


@dataclass(frozen=True)
class Submission:
    """The options of `submit`, which reach its commands in their context."""

    address: str
    ship: list[Path]
    pip: list[str]
    follow: bool

    def send(self, kind: str, address: str | None, *names: str, **options: Any) -> None:
        from echelon.cli.jobs import show_logs
        from echelon.orchestration import Jobs

        with working():
            if address not in (None, "auto"):
                raise InputError("a job runs on the cluster that it is submitted to, so give --address only before --")
            jobs = Jobs(self.address)
            job = getattr(jobs, f"submit_{kind}")(*names, ship=self.ship, pip=self.pip, **options)
        typer.echo(job)
        if self.follow:
            show_logs(jobs, job, follow=True, err=True)
        else:
            typer.echo(f"To follow it:\n  echelon jobs logs {job} --follow --address {jobs.address}", err=True)


def train(
    context: typer.Context,
    method: Annotated[str, Argument(help="A name from `echelon list`, or your own as file.py:name.")],
    task: Annotated[str, Argument(help="A name from `echelon list`, or a Gymnasium id, or module:Id-v0.")],
    seed: Annotated[str | None, Option(metavar="N", help="The run's seed; 0 by default.")] = None,
    steps: Steps = None,
    out: Annotated[str | None, Option(metavar="DIR|URI", help="The run folder; by default under results/.")] = None,
    preset: Preset = None,
    config: Annotated[list[Path] | None, Option(metavar="FILE.toml", help="A file of settings.")] = None,
    assignments: Assignments = None,
    device: Device = None,
    collectors: Collectors = None,
    shards: Shards = 1,
    address: Address = None,
    in_process: InProcess = False,
) -> None:
    """Train a method on a task. The same command resumes the run, and more --steps extend it."""
    from echelon import orchestration

    with working():
        if config and len(config) > 1:
            raise InputError(f"--config takes one file, and not {' and '.join(map(str, config))}")
        pairs = settings({"seed": seed, "steps": steps, "preset": preset, "device": device}, assignments)
    options: dict[str, Any] = {"out": out, "config": config and config[0], "settings": pairs, "in_process": in_process}
    options |= {"collectors": collectors, "shards": shards}
    if context.obj:
        return context.obj.send("train", address, method, task, **options)
    with working():
        run = orchestration.train(method, task, address=address, **options)
    with surviving_lost_output():
        tables.show_runs([run.status])


def resume(
    run: Annotated[str, Argument(metavar="RUN", help="A run folder.")],
    steps: Steps = None,
    allow_import: Import = False,
    collectors: Collectors = None,
    shards: Shards = 1,
    address: Address = None,
    in_process: InProcess = False,
) -> None:
    """Go on with a run under the settings that it stores, whatever today's defaults are."""
    from echelon import orchestration

    with working():
        resumed = orchestration.resume(
            run,
            steps=steps,
            allow_import=allow_import,
            collectors=collectors,
            shards=shards,
            address=address,
            in_process=in_process,
        )
    with surviving_lost_output():
        tables.show_runs([resumed.status])


def suite(
    context: typer.Context,
    name: Annotated[str, Argument(metavar="NAME|FILE.toml", help="A suite from `echelon list`, or your own.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Check every run, and estimate the cost.")] = False,
    steps: Steps = None,
    out: Annotated[str | None, Option(metavar="DIR|URI", help="Where the runs go; results/ by default.")] = None,
    preset: Preset = None,
    assignments: Assignments = None,
    device: Device = None,
    address: Address = None,
    in_process: InProcess = False,
    redis: Redis = None,
    as_json: Json = False,
) -> None:
    """Do the runs of a suite. The same command skips those that are done, and resumes the others."""
    from echelon import orchestration
    from echelon.core.hardware import cores

    with working():
        pairs = settings({"steps": steps, "preset": preset, "device": device}, assignments)
        cost = orchestration.dry_run(name, out=out, settings=pairs) if dry_run else None
    if cost:
        return typer.echo(json.dumps(cost, indent=1)) if as_json else tables.show_cost(cost, cores())
    options: dict[str, Any] = {"out": out, "settings": pairs, "in_process": in_process, "redis": redis}
    if context.obj:
        return context.obj.send("suite", address, name, **options)
    failure = None
    with working():
        try:
            runs = orchestration.suite(name, address=address, **options)
        except orchestration.SuiteFailed as error:
            runs, failure = error.runs, error
    with surviving_lost_output():
        print(json.dumps(runs, indent=1), flush=True) if as_json else tables.show_runs(runs)
    if failure:
        typer.echo(f"error: {failure}", err=True)
        raise typer.Exit(1)
