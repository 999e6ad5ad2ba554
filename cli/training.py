"""`echelon train`, `resume` and `suite`. Under `echelon submit`, `train` and `suite` submit a job instead."""

from functools import partial
from typing import Annotated, Any

import typer
from typer import Argument, Option

from echelon.cli import tables
from echelon.cli.options import (
    Address,
    Assignments,
    Collectors,
    Config,
    Device,
    Import,
    InProcess,
    Json,
    Preset,
    Redis,
    Shards,
    Steps,
    Wandb,
    one_file,
    parse_settings,
)
from echelon.cli.output import EXIT_FAILED, running_experiments, show
from echelon.cli.submit import Submission
from echelon.core.terminal import surviving_lost_output


def train(
    context: typer.Context,
    method: Annotated[str, Argument(help="A name from `echelon list`, or your own as file.py:name.")],
    task: Annotated[str, Argument(help="A name from `echelon list`, or a Gymnasium id, or module:Id-v0.")],
    seed: Annotated[str | None, Option(metavar="N", help="The run's seed; 0 by default.")] = None,
    steps: Steps = None,
    out: Annotated[str | None, Option(metavar="DIR|URI", help="The run folder; by default under results/.")] = None,
    preset: Preset = None,
    config: Config = None,
    assignments: Assignments = None,
    device: Device = None,
    collectors: Collectors = None,
    shards: Shards = 1,
    address: Address = None,
    in_process: InProcess = False,
    wandb: Wandb = None,
) -> None:
    """Train a method on a task. The same command resumes the run, and more --steps extend it."""
    from echelon import orchestration

    with running_experiments():
        settings = parse_settings(assignments, seed=seed, steps=steps, preset=preset, device=device)
    options: dict[str, Any] = {
        "out": out,
        "config": one_file(config),
        "settings": settings,
        "in_process": in_process,
        "collectors": collectors,
        "shards": shards,
        "wandb": wandb,
    }
    if isinstance(context.obj, Submission):
        context.obj.train(method, task, address, **options)
        return
    with running_experiments():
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
    wandb: Wandb = None,
) -> None:
    """Go on with a run under the settings that it stores, whatever today's defaults are."""
    from echelon import orchestration

    with running_experiments():
        resumed = orchestration.resume(
            run,
            steps=steps,
            allow_import=allow_import,
            collectors=collectors,
            shards=shards,
            address=address,
            in_process=in_process,
            wandb=wandb,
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
    wandb: Wandb = None,
    redis: Redis = None,
    as_json: Json = False,
) -> None:
    """Do the runs of a suite. The same command skips those that are done, and resumes the others."""
    from echelon import orchestration
    from echelon.core.hardware import cores

    with running_experiments():
        settings = parse_settings(assignments, steps=steps, preset=preset, device=device)
    if dry_run:
        with running_experiments():
            cost = orchestration.dry_run(name, out=out, settings=settings)
        show(cost, partial(tables.show_cost, cores=cores()), as_json)
        return
    options: dict[str, Any] = {
        "out": out,
        "settings": settings,
        "in_process": in_process,
        "redis": redis,
        "wandb": wandb,
    }
    if isinstance(context.obj, Submission):
        context.obj.suite(name, address, **options)
        return
    failure = None
    with running_experiments():
        try:
            runs = orchestration.suite(name, address=address, **options)
        except orchestration.SuiteFailed as error:
            failure = error
            runs = error.runs
    with surviving_lost_output():
        show(runs, tables.show_runs, as_json)
    if failure:
        typer.echo(f"error: {failure}", err=True)
        raise typer.Exit(EXIT_FAILED)
