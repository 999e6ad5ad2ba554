"""`train`: check one run, make its folder, and have the supervisor see it through."""

from __future__ import annotations

import time
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ..runs.errors import InputError, RunError
from ..runs.folder import RunFolder
from ..runs.status import current_status, saved_status
from ..runs.stores import Where, absolute, locate
from .display import RunDisplay, Say, speaker
from .entry_points import entry_point
from .experiment import Experiment, plan
from .joining import check_lasting, chosen_address, in_ray_job, joined
from .leases import FolderLeases, folder_leases
from .limits import checked_workers
from .machine import check_machine
from .needs import collectors_for, cores, crew_needs
from .overrides import Pairs, as_pairs, given
from .run import Run
from .signals import Interrupted, stop_requests
from .suites.planned import Launch, PlannedRun
from .suites.sites import OnCluster, WholeMachine
from .supervisor import Failure, Supervisor
from .terminal import surviving_lost_output


@entry_point
def train(
    method: str,
    task: str,
    *,
    out: Where | None = None,
    config: str | PathLike[str] | None = None,
    settings: Pairs = (),
    collectors: int | None = None,
    shards: int = 1,
    in_process: bool = False,
    address: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> Run:
    """Train a method on a task, or resume or extend the run in `out`.

    Settings come from the TOML file `config`, and over those from `settings`, which takes dotted keys, and
    from keywords, such as `seed=1`, `steps="2M"`, `preset="paper"` or `low={"batch": 256}`. How many
    `collectors` and `shards` there are, and whether they run `in_process`, on a local Ray or on the cluster at
    `address`, never changes the result.

    Raises `InputError` before anything is written, `RunError` if training fails, and `Interrupted` on Ctrl-C.
    """
    began = time.monotonic()
    overrides = given(config, as_pairs(settings, keys))
    address = chosen_address(address, in_process)
    collectors, shards = checked_workers(collectors, shards)

    def check_fits(experiment: Experiment) -> None:
        if not address:
            needs = crew_needs(experiment, collectors or collectors_for(experiment, cores()), shards)
            check_machine(needs, processes=not in_process)

    experiment = plan(method, task, overrides, check_fits)
    if in_ray_job():
        check_lasting(out)
    folder = RunFolder(absolute(locate(out or Path("results", experiment.name()))))
    run = PlannedRun(folder.path.name, experiment, experiment.settings.seed, experiment.settings.population_slot)
    with surviving_lost_output():
        if not run.is_done(folder):
            _see_through(Launch((run,), collectors, shards), folder, in_process, address, progress, began)
    return Run(folder, experiment.as_stored(folder.stored()))


def _see_through(
    launch: Launch, folder: RunFolder, in_process: bool, address: str | None, progress: bool, began: float
) -> None:
    (run,) = launch.runs
    say = speaker(progress)
    with ExitStack() as stack:
        cluster = stack.enter_context(joined(address, run.name, folder.path, say)) if address else None
        if cluster:
            cluster.check_fits([(run.name, launch.needs(1))], run.configuration.settings.timeout_seconds)
        leases = stack.enter_context(folder_leases())
        _claim(run, folder, leases, say)
        display = stack.enter_context(RunDisplay(run.configuration, folder.path, progress))
        if trouble := saved_status(folder, folder.stored()).error:
            display.say(f"Its last attempt did not end well: {trouble}")
        supervisor = Supervisor(
            run.name, [launch], lambda _: folder, leases, display, unattended=False, began=None if cluster else began
        )
        with suppress(KeyboardInterrupt), stop_requests(display.say) as stop:
            supervisor.run(OnCluster(cluster, display.say) if cluster else WholeMachine(not in_process), stop)
        if supervisor.unfinished and current_status(folder, folder.stored()).state == "waiting":
            supervisor.record(run, "interrupted")
    if failure := supervisor.failures.get(run.name):
        raise RunError(_failure_message(failure, folder)) from failure.error
    if supervisor.unfinished:
        saved = saved_status(folder, folder.stored()).progress.main_steps
        raise Interrupted(f"Stopped, with {saved:,} steps saved in {folder.path}.")


def _claim(run: PlannedRun, folder: RunFolder, leases: FolderLeases, say: Say) -> None:
    """The lease comes before run.json, so that two commands cannot put two experiments in one folder."""
    try:
        if isinstance(folder.path, Path):
            folder.path.mkdir(parents=True, exist_ok=True)
        leases.claim_or_refuse(folder, say)
    except OSError as error:
        raise InputError(f"cannot write to {folder.path}: {error.strerror or error}") from error
    if not run.stored_config(folder):
        folder.create(run.config())


def _failure_message(failure: Failure, folder: RunFolder) -> str:
    lines = [failure.cause]
    if failure.saved_steps:
        lines.append(f"The checkpoint at {failure.saved_steps:,} steps is kept in {folder.path}.")
    with suppress(OSError):
        if failure.attempt and (details := folder.attempt(failure.attempt) / "error.txt").exists():
            lines.append(f"Details: {details}")
    return "\n".join(lines)
