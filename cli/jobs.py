"""`echelon jobs`: following what was submitted."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from echelon.cli import tables
from echelon.cli.options import Json
from echelon.cli.output import EXIT_BAD_INPUT, EXIT_FAILED, EXIT_INTERRUPTED, show

if TYPE_CHECKING:
    from echelon.orchestration import Jobs

app = typer.Typer(help="Follow, stop and fetch the jobs on a cluster.", no_args_is_help=True, rich_markup_mode=None)
Dashboard = Annotated[str, Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="The cluster's dashboard.")]
Job = Annotated[str, Argument(help="An id from `echelon jobs list`.")]


def connect(address: str) -> Jobs:
    """Returns a client for the jobs of the cluster whose dashboard is at `address`."""
    from echelon.orchestration import Jobs

    return Jobs(address)


def show_logs(jobs: Jobs, job: str, follow: bool, err: bool = False) -> None:
    """Prints a job's log. With `follow` it waits for the job to end, and exits as the job did."""
    for text in jobs.logs(job, follow):
        typer.echo(text, nl=False, err=err)
    ended = jobs.info(job)
    if follow and ended["state"] != "succeeded":
        typer.echo(f"{job} has {ended['state']}. {ended['message']}".strip(), err=True)
        if ended["state"] == "stopped":
            raise typer.Exit(EXIT_INTERRUPTED)
        raise typer.Exit(EXIT_BAD_INPUT if ended["exit_status"] == EXIT_BAD_INPUT else EXIT_FAILED)


@app.command("list")
def list_jobs(address: Dashboard, as_json: Json = False) -> None:
    """List Echelon's jobs."""
    show(connect(address).list(), tables.show_jobs, as_json)


@app.command()
def logs(
    job: Job,
    address: Dashboard,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
) -> None:
    """Print a job's log."""
    show_logs(connect(address), job, follow)


@app.command()
def stop(job: Job, address: Dashboard) -> None:
    """Stop a job once its runs are saved. Submitting it again resumes them."""
    connect(address).stop(job)


@app.command()
def fetch(
    job: Job,
    address: Dashboard,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default results/JOB.")] = None,
    episodes: Annotated[bool, Option("--episodes", help="With the episodes, so that runs can be resumed.")] = False,
) -> None:
    """Copy a job's runs to this machine."""
    typer.echo(connect(address).fetch(job, out, episodes))
