"""What a command prints, and its exit status. Results go to standard output, and all else to standard error."""

import ctypes
import json
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import typer

from echelon.core.errors import InputError, RunError

EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130  # as shells report Ctrl-C

_STDOUT, _STDERR = 1, 2  # file descriptors


def show[Result](result: Result, as_text: Callable[[Result], None], as_json: bool, indent: int | None = 1) -> None:
    """Prints a result as JSON, or has `as_text` print it for people."""
    if as_json:
        print(json.dumps(result, indent=indent), flush=True)
    else:
        as_text(result)


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """Turns an expected error into one message and an exit status, with no traceback."""
    try:
        yield
    except BrokenPipeError:
        raise  # as under `| head`, where Typer ends quietly
    except (InputError, RunError, OSError) as error:
        typer.echo(f"error: {error}", err=True)
        raise typer.Exit(EXIT_BAD_INPUT if isinstance(error, InputError) else EXIT_FAILED) from None


@contextmanager
def running_experiments() -> Iterator[None]:
    """Surrounds work that may run a user's code: keeps its prints out of the results, and says how to resume it."""
    from echelon.core.terminal import surviving_lost_output
    from echelon.orchestration import Interrupted

    sys.path.append(str(Path.cwd()))  # for a task written as module:Id-v0
    with _stdout_to_stderr():
        try:
            yield
        except Interrupted as interruption:
            with surviving_lost_output():
                print(f"{interruption} {_how_to_resume()}", file=sys.stderr, flush=True)
            raise typer.Exit(EXIT_INTERRUPTED) from None


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Redirects the file descriptor, since MuJoCo and other C code print past `sys.stdout`."""
    from echelon.core.terminal import surviving_lost_output

    original = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        yield
    finally:
        with surviving_lost_output():
            sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)  # C's own buffers
        os.dup2(original, _STDOUT)
        os.close(original)


def _how_to_resume() -> str:
    if any(word.startswith("--redis") for word in sys.argv):  # its URL may hold a password
        return "To resume, run the same command."
    return f"To resume, run the same command:\n  echelon {shlex.join(sys.argv[1:])}"
