"""The `echelon` command. Each command imports what it needs, so that the light ones start at once."""

from __future__ import annotations

import atexit
import gc
import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from echelon.cli import guide, jobs, report, tables, training
from echelon.cli.options import Import, Json, Redis, reporting, working

app = typer.Typer(
    help="Fast, repeatable hierarchical reinforcement learning on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
submit = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
for commands in (app, submit):
    commands.command()(training.train)
    commands.command()(training.suite)
app.command()(training.resume)
app.command()(guide.guide)
app.command()(report.report)
app.add_typer(submit, name="submit")
app.add_typer(jobs.app, name="jobs")


@app.callback()
def start(context: typer.Context) -> None:
    context.with_resource(reporting())
    # Imports make many objects that live to the end. Searching them for garbage is a fifth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


@submit.callback()
def submission(
    context: typer.Context,
    address: jobs.Dashboard,
    ship: Annotated[list[Path] | None, Option(metavar="PATH", help="A file or folder to send; repeatable.")] = None,
    pip: Annotated[list[str] | None, Option(metavar="PACKAGE", help="A package to install; repeatable.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Show the job's log until it ends.")] = False,
) -> None:
    """Send `train` or `suite` to a cluster as a job, and print the job's id."""
    context.obj = training.Submission(address, ship or [], pip or [], follow)


@app.command("eval")
def evaluate(
    run: Annotated[str, Argument(help="A run folder.")],
    agent: Annotated[str | None, Option(metavar="NAME", help="By default the one the method is about.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="By default the run's eval_episodes.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the episodes.")] = 0,
    video: Annotated[str | None, Option(metavar="FILE", help="Also film an episode: .mp4, .gif or .webp.")] = None,
    timeout_seconds: Annotated[float | None, Option(metavar="S", help="By default the run's.")] = None,
    allow_import: Import = False,
    as_json: Json = False,
) -> None:
    """Evaluate a run's newest checkpoint on fresh episodes."""
    from echelon.orchestration import load

    with working():
        result = load(run, allow_import).evaluate(agent, episodes, seed, video, timeout_seconds)
    typer.echo(json.dumps(result)) if as_json else tables.show_evaluation(result)


@app.command()
def status(
    directory: Annotated[str, Argument(metavar="DIR|URI", help="A run, or a folder with runs below it.")] = "results",
    watched: Annotated[bool, Option("--watch", help="Keep showing it while runs are running or waiting.")] = False,
    redis: Redis = None,
    as_json: Json = False,
) -> None:
    """Show how far each run has come."""
    from echelon.runs.status import status as read_runs

    read = partial(read_runs, directory)
    if redis:
        from echelon import orchestration

        read = partial(orchestration.status, directory, redis)
    if watched:
        from echelon.cli.watch import watch
        from echelon.core.storage import locate

        return watch(lambda: read() if locate(directory).exists() else [], as_json)
    runs = read()
    typer.echo(json.dumps(runs, indent=1)) if as_json else tables.show_runs(runs)


@app.command()
def prune(
    directory: Annotated[str, Argument(metavar="DIR|URI", help="A run, or a folder with runs below it.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
    as_json: Json = False,
) -> None:
    """Delete the replay of finished runs. They keep their weights and metrics, but cannot be extended."""
    from echelon import orchestration

    runs = orchestration.prune(directory, dry_run)
    typer.echo(json.dumps(runs, indent=1)) if as_json else tables.show_pruned(runs, dry_run)


@app.command("list")
def list_all(as_json: Json = False) -> None:
    """List the methods, tasks and suites."""
    from echelon.orchestration import catalogue

    typer.echo(json.dumps(catalogue(), indent=1)) if as_json else tables.show_catalogue(catalogue())
