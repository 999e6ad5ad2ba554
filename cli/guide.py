"""`guide`: the rooms in the terminal, and a person's instructions from standard input."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from ..runs.errors import several
from .options import Import, Json, reporting

if TYPE_CHECKING:
    from ..orchestration.guiding import Guide, Turn

_HELP = "Press Enter to accept the proposal, or type an instruction of your own. Type quit to leave."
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

    from ..orchestration import load
    from .grid import drawn

    console = Console(stderr=as_json, quiet=as_json and not sys.stdin.isatty(), markup=False, highlight=False)
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")  # type: ignore[union-attr]
    with reporting():
        session = load(run, allow_import).guide(agent, seed, corrections)
        console.print(_HELP, drawn(session), sep="\n")
        with suppress(EOFError, KeyboardInterrupt):
            while (line := console.input(f"I propose: {session.proposal}\n> ")).strip().lower() not in ("quit", "q"):
                turn = session.tell(line.rstrip("\r"))
                if as_json:
                    typer.echo(json.dumps(asdict(turn)))
                console.print(*[line] * (not sys.stdin.isatty()), _told(turn), sep="\n")
                if turn.steps:
                    console.print(drawn(session))
                    _save(session)
        console.print()
        if session.file.exists():
            typer.echo(f"Saved {several(session.corrections, 'correction')} in {session.file}", err=True)


def _save(session: Guide) -> None:
    try:
        session.save()
    except OSError as error:
        typer.echo(f"Corrections are not being saved ({error}); --corrections DIR puts them elsewhere.", err=True)


def _told(turn: Turn) -> str:
    understood = f'I understood "{turn.understood}".' if turn.understood else None
    result = turn.question or f"{'Done in' if turn.done else 'Not done after'} {several(turn.steps, 'step')}."
    return " ".join(filter(None, [understood, result, _ENDINGS.get(turn.ended or "")]))
