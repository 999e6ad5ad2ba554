"""What several commands share: their options, and how they end."""

from __future__ import annotations

import ctypes
import os
import shlex
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from echelon.core.errors import InputError, RunError

Json = Annotated[bool, Option("--json", help="Print JSON.")]
Import = Annotated[bool, Option("--import", help="Run the user's code that the run names.")]
Steps = Annotated[str | None, Option(metavar="N", help="Steps to train for, such as 200k or 1.5M.")]
Preset = Annotated[str | None, Option(metavar="fast|paper", help="The defaults; fast by default.")]
Assignments = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting; repeatable.")]
Device = Annotated[str | None, Option(metavar="auto|cpu|cuda", help="Where learners run.")]
Collectors = Annotated[int | None, Option(metavar="N", help="By default one a lane, as cores allow.")]
Shards = Annotated[int, Option(metavar="N", help="Replay shards.")]
InProcess = Annotated[bool, Option("--in-process", help="Use no Ray.")]
Address = Annotated[str | None, Option(metavar="HOST:PORT|auto", help="The Ray cluster that this machine is in.")]
Redis = Annotated[str | None, Option(metavar="URL", help="The Redis through which jobs share a suite.")]


def settings(flags: Mapping[str, str | None], assignments: list[str] | None) -> list[tuple[str, Any]]:
    from echelon.orchestration.config.toml import parse_assignment

    texts = [*(f"{key}={value}" for key, value in flags.items() if value is not None), *(assignments or [])]
    return [parse_assignment(text) for text in texts]


@contextmanager
def reporting() -> Iterator[None]:
    """Turn errors into messages."""
    try:
        yield
    except BrokenPipeError:
        raise  # as under `| head`, where Typer ends quietly
    except (InputError, RunError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(2 if isinstance(error, InputError) else 1) from None


@contextmanager
def working() -> Iterator[None]:
    """Keep standard output for results, whatever environments and MuJoCo print, and say how to resume."""
    from echelon.core.terminal import surviving_lost_output
    from echelon.orchestration import Interrupted

    sys.path.append(str(Path.cwd()))  # for a task written as module:Id-v0
    results = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    except Interrupted as stop:
        secret = any(word.startswith("--redis") for word in sys.argv)
        told = "." if secret else f":\n  echelon {shlex.join(sys.argv[1:])}"
        with surviving_lost_output():
            print(f"{stop} To resume, run the same command{told}", file=sys.stderr, flush=True)
        raise typer.Exit(130) from None
    finally:
        with surviving_lost_output():
            sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(results, 1)
        os.close(results)
