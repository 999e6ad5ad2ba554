"""`suite`: check every run, make their folders, and see them through."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

from echelon.core.entry_points import entry_point
from echelon.core.errors import InputError, RunError, several
from echelon.core.signals import Interrupted, children_ignoring_hangups, stop_requests
from echelon.core.storage import Location, Where, absolute, each, locate
from echelon.core.terminal import surviving_lost_output
from echelon.orchestration.config.machine import check_disk, check_machine
from echelon.orchestration.config.overrides import Pairs, as_pairs
from echelon.orchestration.leases.folders import LeaseStore, folder_leases
from echelon.orchestration.placement.host import WorkerLost
from echelon.orchestration.ray.cluster import Cluster
from echelon.orchestration.ray.joining import check_lasting, chosen_address, in_ray_job, joined
from echelon.orchestration.ray.local import local_ray
from echelon.orchestration.suites.estimate import estimate
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import Suite, read_suite
from echelon.orchestration.supervision.display import Say, SuiteDisplay, speaker
from echelon.orchestration.supervision.launch import Launch, PlannedRun
from echelon.orchestration.supervision.pools import OnCluster, ThisMachine
from echelon.orchestration.supervision.supervisor import TRIES, Supervisor
from echelon.runs.folder import RunFolder
from echelon.runs.status import status_entry


class SuiteFailed(RunError):
    """Some runs failed, and the others are done. `runs` has the status of each."""

    def __init__(self, runs: list[dict[str, Any]]) -> None:
        failed = sum(run["state"] != "done" for run in runs)
        super().__init__(f"{failed:,} of {several(len(runs), 'run')} failed. The same command tries them again")
        self.runs = runs


@entry_point
def dry_run(
    suite: str | PathLike[str], *, out: Where | None = None, settings: Pairs = (), **keys: Any
) -> dict[str, Any]:
    """Check every run of a suite and estimate the cost of those that are not done. Nothing is written."""
    declared = read_suite(str(suite), as_pairs(settings, keys))
    launches, place = plan_suite(declared), absolute(locate(out or "results"))
    survey, names = _survey(launches, place), [run.name for launch in launches for run in launch.runs]
    cost, refusal = estimate(survey.left), None
    try:
        for launch in _kinds(survey.left):
            _check_fits(launch)
        check_disk(cost.disk_bytes, place)
    except InputError as error:
        refusal = str(error)
    return {
        "name": declared.name,
        "runs": names,
        "repeated": sum(grid.size for grid in declared.grids) - len(names),
        "done": len(survey.done),
        "refused_folders": survey.refusals,
        "core_hours": cost.core_seconds / 3600,
        "disk_bytes": round(cost.disk_bytes),
        "largest": {"cpus": cost.largest.cpus, "gpus": cost.largest.gpus, "memory_bytes": round(cost.largest.memory)},
        "refused_here": refusal,
    }


@entry_point
def suite(
    suite: str | PathLike[str],
    *,
    out: Where | None = None,
    settings: Pairs = (),
    in_process: bool = False,
    address: str | None = None,
    redis: str | None = None,
    progress: bool = True,
    **keys: Any,
) -> list[dict[str, Any]]:
    """Do the runs of a shipped suite or a file that are not done, and return the status of each.

    `settings` and further keywords apply to every run, as in `train`. Raises `InputError` before anything is
    written, `SuiteFailed` at the end if runs failed, and `Interrupted` on Ctrl-C.
    """
    return run_suite(read_suite(str(suite), as_pairs(settings, keys)), out, in_process, address, redis, progress)


def run_suite(
    declared: Suite, out: Where | None, in_process: bool, address: str | None, redis: str | None, progress: bool
) -> list[dict[str, Any]]:
    address, say = chosen_address(address, in_process), speaker(progress)
    if in_ray_job():
        check_lasting(out)
    place = absolute(locate(out or "results"))

    def fits(seeds: list[Launch]) -> None:
        try:
            _check_fits(seeds[0], in_process)
        except InputError:
            if _survey(seeds, place).left:  # runs that were done elsewhere need no room
                raise

    launches = plan_suite(declared) if address else plan_suite(declared, fits)
    survey = _survey(launches, place)
    survey.check_any_can_run()
    cost = estimate(survey.left)
    check_disk(cost.disk_bytes, place)
    folders = [RunFolder(place / run.name) for launch in launches for run in launch.runs]
    with surviving_lost_output():
        say(f"Suite {declared.name}: {several(len(folders), 'run')} in {place}, {cost.runs:,} still to do.")
        failures = _see_through(declared, survey, place, in_process, address, redis, say) if survey.left else {}
    causes = survey.refusals | failures
    runs = each(status_entry, folders, place)
    for run, folder in zip(runs, folders, strict=True):
        if folder.path.name in causes:
            run |= {"state": "failed", "error": causes[folder.path.name]}  # though another job may be trying it again
    if any(run["state"] != "done" for run in runs):
        raise SuiteFailed(runs)
    return runs


def _see_through(
    declared: Suite,
    survey: _Survey,
    place: Location,
    in_process: bool,
    address: str | None,
    redis: str | None,
    say: Say,
) -> dict[str, str]:
    """Returns the cause of each run that has failed."""
    with ExitStack() as stack:
        leases: LeaseStore = stack.enter_context(folder_leases(declared.lease_seconds))
        if redis:
            from echelon.orchestration.leases.redis import redis_leases

            leases = stack.enter_context(redis_leases(redis, leases, declared.lease_seconds, say))
        cluster = stack.enter_context(joined(address, declared.name, place, say)) if address else None
        if cluster:
            patience = max(launch.configuration.settings.timeout_seconds for launch in survey.left)
            cluster.check_fits([(launch.name, launch.needs(1)) for launch in _kinds(survey.left)], patience)
        _create_folders(survey, place)
        for name, refusal in survey.refusals.items():
            say(f"{name}: failed: {refusal}")
        display = SuiteDisplay(sum(len(launch.runs) for launch in survey.left), say)
        supervisor = Supervisor(
            declared.name, survey.left, lambda run: RunFolder(place / run.name), leases, display, unattended=True
        )
        with suppress(KeyboardInterrupt):
            _supervise(supervisor, declared.name, cluster, in_process, say)
    if supervisor.unfinished:
        raise Interrupted(f"Stopped, with {several(len(supervisor.unfinished), 'run')} still to do in {place}.")
    return {name: failure.cause for name, failure in supervisor.failures.items()}


def _kinds(launches: Sequence[Launch]) -> list[Launch]:
    """One of each size."""
    return list({(id(launch.configuration), len(launch.runs)): launch for launch in launches}.values())


def _check_fits(launch: Launch, in_process: bool = False) -> None:
    """Unless it asks for collectors, a launch that crowds the machine has its workers as threads."""
    check_machine(launch.needs(launch.collectors or 1), processes=bool(launch.collectors) and not in_process)


@dataclass
class _Survey:
    """What a suite finds in its folder."""

    launches: Sequence[Launch]
    new: list[PlannedRun] = field(default_factory=list)  # which have no folder yet
    done: set[str] = field(default_factory=set)
    refusals: dict[str, str] = field(default_factory=dict)  # by run, why it cannot be trained in its folder

    @property
    def left(self) -> list[Launch]:
        """The launches without the runs that are done or refused."""
        settled = self.done | self.refusals.keys()
        launches = [replace(each, runs=tuple(r for r in each.runs if r.name not in settled)) for each in self.launches]
        return [launch for launch in launches if launch.runs]

    def check_any_can_run(self) -> None:
        """One bad folder fails its run alone, but a suite with nothing else is refused."""
        if self.refusals and not (self.left or self.done):
            raise InputError(self.refusals[min(self.refusals)])


def _survey(launches: Sequence[Launch], place: Location) -> _Survey:
    if place.is_file():
        raise InputError(f"{place} is a file, and --out takes a folder")
    survey = _Survey(launches)

    def look(run: PlannedRun) -> None:
        folder = RunFolder(place / run.name)
        try:
            if not folder.config():
                survey.new.append(run)
            elif run.is_done(folder):
                survey.done.add(run.name)
        except InputError as error:
            survey.refusals[run.name] = str(error)
        except OSError:
            pass  # the store may answer by the time that it is this run's turn

    each(look, [run for launch in launches for run in launch.runs], place)
    return survey


def _create_folders(survey: _Survey, place: Location) -> None:
    def create(run: PlannedRun) -> None:
        folder = RunFolder(place / run.name)
        try:
            if not run.stored_config(folder):  # another job may have made it
                folder.create(run.config())
        except (InputError, OSError) as error:
            survey.refusals[run.name] = str(error)

    each(create, survey.new, place)
    survey.check_any_can_run()


def _supervise(supervisor: Supervisor, name: str, cluster: Cluster | None, in_process: bool, say: Say) -> None:
    if cluster or in_process:
        with stop_requests(say) as stop:
            return supervisor.run(OnCluster(cluster) if cluster else ThisMachine(on_ray=False), stop)
    for tries in range(1, TRIES + 1):
        with ExitStack() as stack:
            with children_ignoring_hangups():
                stack.enter_context(local_ray(name, say))
            stop = stack.enter_context(stop_requests(say))
            from echelon.orchestration.ray.actors import check_ray

            try:
                return supervisor.run(ThisMachine(on_ray=True), stop, check_ray)
            except WorkerLost as error:
                if tries == TRIES:
                    raise
                say(f"{error} Going on from the last checkpoints.")
