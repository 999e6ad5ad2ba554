"""The `echelon` command. Each command imports what it needs, so that the light ones start at once."""

import atexit
import gc

import typer

from echelon.cli import guide, jobs, report, runs, submit, tables, training
from echelon.cli.options import Json
from echelon.cli.output import errors_as_messages, show

app = typer.Typer(
    help="Fast, repeatable hierarchical reinforcement learning on Ray.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def start(context: typer.Context) -> None:
    context.with_resource(errors_as_messages())
    # Imports make many objects that live to the end. Searching them for garbage is a fifth of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)


def list_catalogue(as_json: Json = False) -> None:
    """List the methods, tasks and suites."""
    from echelon.orchestration import catalogue

    show(catalogue(), tables.show_catalogue, as_json)


app.command("train")(training.train)
app.command("suite")(training.suite)
app.command("resume")(training.resume)
app.command("guide")(guide.guide)
app.command("report")(report.report)
app.command("eval")(runs.evaluate)
app.command("status")(runs.status)
app.command("prune")(runs.prune)
app.command("list")(list_catalogue)

submit.app.command("train")(training.train)
submit.app.command("suite")(training.suite)
app.add_typer(submit.app, name="submit")
app.add_typer(jobs.app, name="jobs")
