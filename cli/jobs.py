"""`echelon jobs`: following what was submitted."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from echelon.cli import tables
from echelon.cli.options import Json

if TYPE_CHECKING:
    from echelon.orchestration import Jobs

app = typer.Typer(help="Follow, stop and fetch the jobs on a cluster.", no_args_is_help=True, rich_markup_mode=None)
Dashboard = Annotated[str, Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="The cluster's dashboard.")]
Job = Annotated[str, Argument(help="An id from `echelon jobs list`.")]


def _jobs(address: str) -> Jobs:
    from echelon.orchestration import Jobs

    return Jobs(address)


def show_logs(jobs: Jobs, job: str, follow: bool, err: bool = False) -> None:
    """Following a job ends with the job's own exit status."""
    for text in jobs.logs(job, follow):
        typer.echo(text, nl=False, err=err)
    ended = jobs.info(job)
    if follow and ended["state"] != "succeeded":
        typer.echo(f"{job} has {ended['state']}. {ended['message']}".strip(), err=True)
        raise typer.Exit(130 if ended["state"] == "stopped" else 2 if ended["exit_status"] == 2 else 1)


@app.command("list")
def list_jobs(address: Dashboard, as_json: Json = False) -> None:
    """List Echelon's jobs."""
    jobs = _jobs(address).list()
    typer.echo(json.dumps(jobs, indent=1)) if as_json else tables.show_jobs(jobs)


@app.command()
def logs(
    job: Job,
    address: Dashboard,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the job ends.")] = False,
) -> None:
    """Print what a job has said."""
    show_logs(_jobs(address), job, follow)


@app.command()
def stop(job: Job, address: Dashboard) -> None:
    """Stop a job once its runs are saved. Submitting it again resumes them."""
    _jobs(address).stop(job)


@app.command()
def fetch(
    job: Job,
    address: Dashboard,
    out: Annotated[Path | None, Option(metavar="DIR", help="A new folder; by default results/JOB.")] = None,
    episodes: Annotated[bool, Option("--episodes", help="With the episodes, so that runs can be resumed.")] = False,
) -> None:
    """Copy a job's runs to this machine."""
    typer.echo(_jobs(address).fetch(job, out, episodes))
