"""`echelon eval`, `status` and `prune`: the commands on stored runs."""

from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from echelon.cli import tables
from echelon.cli.options import Assignments, Config, Import, Json, Redis, RunsFolder, one_file, parse_settings
from echelon.cli.output import running_experiments, show


def evaluate(
    run: Annotated[str, Argument(help="A run folder.")],
    agent: Annotated[str | None, Option(metavar="NAME", help="By default the one the method is about.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="By default the run's eval_episodes.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the episodes.")] = 0,
    best: Annotated[bool, Option("--best", help="Use the weights of the best evaluation, not the newest.")] = False,
    task: Annotated[str | None, Option(metavar="NAME", help="Play another task than the run's own.")] = None,
    config: Config = None,
    assignments: Assignments = None,
    video: Annotated[str | None, Option(metavar="FILE", help="Also film an episode: .mp4, .gif or .webp.")] = None,
    timeout_seconds: Annotated[float | None, Option(metavar="S", help="By default the run's.")] = None,
    allow_import: Import = False,
    as_json: Json = False,
) -> None:
    """Evaluate a run's newest or best weights on fresh episodes. --set and --config change task.* settings."""
    from echelon.orchestration import load

    with running_experiments():
        settings = parse_settings(assignments)
        result = load(run, allow_import).evaluate(
            agent,
            episodes,
            seed,
            video,
            timeout_seconds,
            best=best,
            task=task,
            config=one_file(config),
            settings=settings,
        )
    show(result, tables.show_evaluation, as_json, indent=None)


def status(
    directory: RunsFolder = "results",
    watched: Annotated[bool, Option("--watch", help="Keep showing it while runs are running or waiting.")] = False,
    redis: Redis = None,
    as_json: Json = False,
) -> None:
    """Show how far each run has come."""
    from echelon.runs.status import status as read_runs

    read = partial(read_runs, directory)
    if redis:
        from echelon import orchestration  # loads NumPy, which a plain `status` does without

        read = partial(orchestration.status, directory, redis)
    if watched:
        from echelon.cli.watch import watch
        from echelon.core.storage import locate

        watch(lambda: read() if locate(directory).exists() else [], as_json)
    else:
        show(read(), tables.show_runs, as_json)


def prune(
    directory: RunsFolder,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would be deleted.")] = False,
    as_json: Json = False,
) -> None:
    """Delete the replay of finished runs. They keep their weights and metrics, but cannot be extended."""
    from echelon import orchestration

    runs = orchestration.prune(directory, dry_run)
    show(runs, partial(tables.show_pruned, dry_run=dry_run), as_json)
    if any(run["error"] for run in runs):
        raise typer.Exit(1)
