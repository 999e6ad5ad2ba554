"""`guide`: the rooms in the terminal, and a person's instructions from standard input."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from functools import cache, partial
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from echelon.cli.options import Import, Json
from echelon.core.errors import InputError, RunError, several

if TYPE_CHECKING:
    from rich.console import Console

    from echelon.methods.language.guide import Guide, Turn

_HELP = (
    "Press Enter to accept the proposal, or tell me in your own words to open a door, pick up the key or go to the "
    "exit. What you tell me is saved as a correction. Type quit to leave."
)
_EXACT = 'Until then I know only "open the COLOUR door", "pick up the key" and "go to the exit".'
_ENDINGS = {"exit": "I am out. Here is another layout.", "time": "Time is up. Here is another layout."}


def guide(
    run: Annotated[str, Argument(help="A run of the language method.")],
    seed: Annotated[int, Option(metavar="N", min=0, help="Picks the layouts.")] = 0,
    agent: Annotated[str | None, Option(metavar="NAME", help="Whose generator proposes, such as language-10.")] = None,
    corrections: Annotated[str | None, Option(metavar="DIR", help="Where they go; RUN/corrections by default.")] = None,
    allow_import: Import = False,
    as_json: Json = False,
) -> None:
    """Instruct the rooms agent in your own words, one line at a time."""
    from rich.console import Console

    from echelon.orchestration import load

    if not sys.stdin:
        raise InputError("standard input is closed, and the instructions come from there")
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    session = load(run, allow_import).guide(agent, seed, corrections)
    console = Console(stderr=as_json, quiet=as_json and not sys.stdin.isatty(), markup=False, highlight=False)
    with suppress(EOFError, KeyboardInterrupt):
        _converse(session, console, as_json)
    console.print()
    if session.file.exists():
        typer.echo(f"Saved {several(session.corrections, 'correction')} in {session.file}", err=True)


def _converse(session: Guide, console: Console, as_json: bool) -> None:
    from echelon.methods.language.text_view import drawn

    if typing := sys.stdin.isatty():
        import readline  # noqa: F401  # which gives `input` editing and a history
    warn = cache(partial(typer.echo, err=True))  # each thing once
    console.print(_HELP, drawn(session), sep="\n")
    while True:
        console.print(f"I propose: {session.proposal}")
        line = input("> " * (typing and not as_json)).rstrip("\r")
        if not typing:
            console.print(f"> {line}")
        if (word := line.strip().lower()) in ("quit", "q"):
            return
        if word in ("help", "?") and not as_json:
            console.print(_HELP)
            continue
        try:
            turn = session.tell(line)
        except RunError as error:  # the encoder is missing, and a person can go on without it
            if not typing:
                raise
            console.print(f"{error}\n{_EXACT}")
            continue
        if as_json:
            typer.echo(json.dumps(asdict(turn)))
        console.print(_told(turn))
        if turn.steps:
            console.print(drawn(session))
            try:
                session.save()
            except OSError as error:
                warn(f"Corrections are not being saved ({error.strerror}); --corrections DIR puts them elsewhere.")


def _told(turn: Turn) -> str:
    understood = f'I understood "{turn.understood}".' if turn.understood else None
    result = turn.question or f"{'Done in' if turn.done else 'Not done after'} {several(turn.steps, 'step')}."
    return " ".join(filter(None, [understood, result, _ENDINGS.get(turn.ended or "")]))
