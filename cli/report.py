"""`echelon report`: a page about the runs in a folder."""

from typing import Annotated

import typer
from typer import Option

from echelon.cli.options import RunsFolder


def report(
    directory: RunsFolder = "results",
    out: Annotated[str | None, Option(metavar="FILE.html", help="The page; by default DIR/report.html.")] = None,
    steps: Annotated[str | None, Option(metavar="N", help="Leave out later evaluations, as in 1.5M.")] = None,
) -> None:
    """Write a page of curves, scores and verdicts, with its figures and numbers, and print its path."""
    from echelon import reports

    typer.echo(reports.report(directory, out, steps=steps))
