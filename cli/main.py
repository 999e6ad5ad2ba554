"""The `echelon` command. Each command imports what it needs, so that the light ones start at once."""

from __future__ import annotations

import ctypes
import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ..runs.errors import InputError, RunError
from . import tables

app = typer.Typer(
    help="Fast, repeatable hierarchical reinforcement learning on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
Json = Annotated[bool, Option("--json", help="Print JSON.")]


@contextmanager
def _working() -> Iterator[None]:
    """Turn errors into messages, and keep standard output for results, whatever environments and MuJoCo print."""
    sys.path.append(str(Path.cwd()))  # for a task written as module:Id-v0
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    except (InputError, RunError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
    finally:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(results, 1)
        os.close(results)


@app.command()
def train(
    method: Annotated[str, Argument(help="A name from `echelon list`, or your own as file.py:name.")],
    task: Annotated[str, Argument(help="A name from `echelon list`, or a Gymnasium id, or module:Id-v0.")],
    seed: Annotated[str | None, Option(metavar="N", help="The run's seed; 0 by default.")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Steps to train for, such as 200k or 1.5M.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder; by default under results/.")] = None,
    preset: Annotated[str | None, Option(metavar="fast|paper", help="The defaults; fast by default.")] = None,
    config: Annotated[Path | None, Option(metavar="FILE.toml", help="A file of settings.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeatable.")
    ] = None,
    device: Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where learners run.")] = None,
    collectors: Annotated[int | None, Option(metavar="N", help="By default one a lane, as cores allow.")] = None,
    shards: Annotated[int, Option(metavar="N", help="Replay shards.")] = 1,
    in_process: Annotated[bool, Option("--in-process", help="Use threads, and no Ray.")] = False,
) -> None:
    """Train a method on a task. The same command resumes the run, and more --steps extend it."""
    from .. import orchestration
    from ..orchestration.overrides import parse_assignment

    flags = {"seed": seed, "steps": steps, "preset": preset, "device": device}
    with _working():
        texts = [*(f"{key}={value}" for key, value in flags.items() if value is not None), *(assignments or [])]
        try:
            run = orchestration.train(
                method,
                task,
                out=out,
                config=config,
                settings=[parse_assignment(text) for text in texts],
                collectors=collectors,
                shards=shards,
                in_process=in_process,
            )
        except orchestration.Interrupted as stop:
            typer.echo(f"{stop} To resume, run the same command:\n  echelon {shlex.join(sys.argv[1:])}", err=True)
            raise typer.Exit(130) from None
    tables.show_runs([run.status])


@app.command("eval")
def evaluate(
    run: Annotated[Path, Argument(help="A run folder.")],
    agent: Annotated[str | None, Option(metavar="NAME", help="By default the one the method is about.")] = None,
    episodes: Annotated[int | None, Option(metavar="N", help="By default the run's eval_episodes.")] = None,
    seed: Annotated[int, Option(metavar="N", help="Picks the episodes.")] = 0,
    allow_import: Annotated[bool, Option("--import", help="Run the user's code that the run names.")] = False,
    as_json: Json = False,
) -> None:
    """Evaluate a run's newest checkpoint on fresh episodes."""
    from ..orchestration import load

    with _working():
        result = load(run, allow_import).evaluate(agent, episodes, seed)
    typer.echo(json.dumps(result)) if as_json else tables.show_evaluation(result)


@app.command()
def status(
    directory: Annotated[Path, Argument(metavar="DIR", help="A run, or a folder with runs below it.")] = Path(
        "results"
    ),
    as_json: Json = False,
) -> None:
    """Show how far each run has come."""
    from ..runs import progress

    with _working():
        runs = progress.status(directory)
    typer.echo(json.dumps(runs, indent=1)) if as_json else tables.show_runs(runs)


@app.command("list")
def list_all(as_json: Json = False) -> None:
    """List the methods and tasks."""
    from ..orchestration import catalogue

    typer.echo(json.dumps(catalogue(), indent=1)) if as_json else tables.show_catalogue(catalogue())
