"""Seeing one run through, as `train` and `resume` do: a suite of one, with a user who is watching."""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from echelon.core.errors import InputError, RunError
from echelon.core.hardware import cores
from echelon.core.signals import Interrupted, stop_requests
from echelon.core.terminal import surviving_lost_output
from echelon.orchestration.callbacks import Callback, CallbackRunner
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.functions.recording import has_only_fingerprint, has_script
from echelon.orchestration.config.limits import checked_workers
from echelon.orchestration.config.machine import check_machine
from echelon.orchestration.config.needs import collectors_for, worker_needs
from echelon.orchestration.config.planning import reopen
from echelon.orchestration.leases.folders import FolderLeases, folder_leases
from echelon.orchestration.ray.joining import chosen_address, joined
from echelon.orchestration.run import Run
from echelon.orchestration.supervision.display import RunDisplay, Say, speaker
from echelon.orchestration.supervision.launch import Launch, PlannedRun
from echelon.orchestration.supervision.pools import OnCluster, WholeMachine
from echelon.orchestration.supervision.supervisor import Failure, Supervisor
from echelon.orchestration.tracking.tracker import Tracker, check_project, tracking
from echelon.orchestration.training.evaluations import Ask
from echelon.runs.folder import RunFolder
from echelon.runs.status import current_status, saved_status


@dataclass(frozen=True)
class RunOptions:
    """Where a run is trained and who watches it. None of it changes what is learned."""

    collectors: int | None
    shards: int
    in_process: bool
    address: str | None
    progress: bool
    began: float  # the time.monotonic() from which the run's seconds count
    callback: Callback | None = None
    wandb: str | None = None  # a project

    @staticmethod
    def checked(
        collectors: int | None,
        shards: int,
        in_process: bool,
        address: str | None,
        progress: bool,
        callback: Callback | None,
        wandb: str | None,
    ) -> RunOptions:
        began = time.monotonic()
        check_project(wandb)
        collectors, shards = checked_workers(collectors, shards)
        address = chosen_address(address, in_process)
        return RunOptions(collectors, shards, in_process, address, progress, began, callback, wandb)

    def check_fits(self, experiment: Experiment) -> None:
        """Refuses a local run that this machine has no room for."""
        if not self.address:
            needs = worker_needs(experiment, self.collectors or collectors_for(experiment, cores()), self.shards)
            check_machine(needs, processes=not self.in_process)


def see_through(experiment: Experiment, folder: RunFolder, options: RunOptions) -> Run:
    """Trains the run in a folder until it is done or its callback stops it, unless it is done already."""
    run = PlannedRun(folder.path.name, experiment, experiment.settings.seed, experiment.settings.population_slot)
    is_done = run.is_done(folder)
    callback = CallbackRunner(options.callback, experiment, folder) if options.callback else None
    with surviving_lost_output(), tracking(options.wandb, options.progress) as tracker:
        if not is_done:
            _supervise(run, folder, options, callback.answer if callback else None, tracker)
        elif tracker:
            tracker.end(folder, experiment)
    if callback and callback.error:
        raise callback.error
    return Run(folder, partial(_as_trained, experiment))


def _as_trained(experiment: Experiment, config: dict[str, Any]) -> Experiment:
    """A notebook may have redefined what a function uses by the time that the run acts, so that uses its copy."""
    method = experiment.recipe.sources or {}
    task = experiment.task_sources or {}
    if (has_script(method) or has_script(task)) and not has_only_fingerprint(method):
        return reopen(config, allow_import=True)
    return experiment.as_stored(config)


def _supervise(
    run: PlannedRun, folder: RunFolder, options: RunOptions, ask: Ask | None, tracker: Tracker | None
) -> None:
    launch = Launch((run,), options.collectors, options.shards)
    say = speaker(options.progress)
    with ExitStack() as stack:
        cluster = stack.enter_context(joined(options.address, run.name, folder.path, say)) if options.address else None
        if cluster:
            cluster.check_fits([(run.name, launch.needs(1))], run.configuration.settings.timeout_seconds)
        leases = stack.enter_context(folder_leases())
        _claim(run, folder, leases, say)
        display = stack.enter_context(RunDisplay(run.configuration, folder.path, options.progress))
        if trouble := saved_status(folder, folder.stored()).error:
            display.say(f"Its last attempt did not end well: {trouble}")
        supervisor = Supervisor(
            run.name,
            [launch],
            lambda _: folder,
            leases,
            display,
            unattended=False,
            began=None if cluster else options.began,
            ask=ask,
            tracker=tracker,
        )
        with suppress(KeyboardInterrupt), stop_requests(display.say) as stop:
            supervisor.run(OnCluster(cluster, display.say) if cluster else WholeMachine(not options.in_process), stop)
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
    run.create(folder)


def _failure_message(failure: Failure, folder: RunFolder) -> str:
    lines = [failure.cause]
    if failure.saved_steps:
        lines.append(f"The checkpoint at {failure.saved_steps:,} steps is kept in {folder.path}.")
    with suppress(OSError):
        if failure.attempt and (details := folder.attempt(failure.attempt) / "error.txt").exists():
            lines.append(f"Details: {details}")
    return "\n".join(lines)
