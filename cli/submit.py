"""`echelon submit`: sending `train` or `suite` to a cluster."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from echelon.cli.jobs import Dashboard, connect, show_logs
from echelon.cli.output import running_experiments
from echelon.core.errors import InputError

if TYPE_CHECKING:
    from echelon.orchestration import Jobs

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)


@dataclass(frozen=True)
class Submission:
    """The options of `submit`. `train` and `suite` find them in `context.obj`, and then submit a job."""

    dashboard: str
    ship: list[Path]
    pip: list[str]
    follow: bool

    def train(self, method: str, task: str, address: str | None, **options: Any) -> None:
        with running_experiments():
            jobs = self._connect(address)
            job = jobs.submit_train(method, task, ship=self.ship, pip=self.pip, **options)
        self._announce(jobs, job)

    def suite(self, name: str, address: str | None, **options: Any) -> None:
        with running_experiments():
            jobs = self._connect(address)
            job = jobs.submit_suite(name, ship=self.ship, pip=self.pip, **options)
        self._announce(jobs, job)

    def _connect(self, inner_address: str | None) -> Jobs:
        if inner_address not in (None, "auto"):
            raise InputError("a job runs on the cluster that it is submitted to, so give --address only before --")
        return connect(self.dashboard)

    def _announce(self, jobs: Jobs, job: str) -> None:
        typer.echo(job)
        if self.follow:
            show_logs(jobs, job, follow=True, err=True)
        else:
            typer.echo(f"To follow it:\n  echelon jobs logs {job} --follow --address {jobs.address}", err=True)


@app.callback()
def submit(
    context: typer.Context,
    address: Dashboard,
    ship: Annotated[list[Path] | None, Option(metavar="PATH", help="A file or folder to send; repeatable.")] = None,
    pip: Annotated[list[str] | None, Option(metavar="PACKAGE", help="A package to install; repeatable.")] = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Show the job's log until it ends.")] = False,
) -> None:
    """Send `train` or `suite` to a cluster as a job, and print the job's id."""
    context.obj = Submission(address, ship or [], pip or [], follow)
