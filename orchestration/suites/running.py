"""`suite`: check every run, make their folders, and see them through."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from os import PathLike
from typing import Any

from ...runs.errors import InputError, RunError, several
from ...runs.folder import RunFolder
from ...runs.progress import status_entry, stored_status
from ...runs.stores import Location, Where, absolute, each, locate
from ..attempts import TRIES
from ..boards import plain_board
from ..cluster import Cluster
from ..display import console
from ..joining import check_lasting, chosen_address, in_ray_job, joined
from ..local_ray import local_ray
from ..machine import check_disk, check_machine
from ..overrides import Pairs, as_pairs
from ..placement import WorkerLost
from ..signals import stop_requests
from ..training import Interrupted, check_same
from .declared import Suite, read_suite
from .estimate import estimate
from .planned import Launch, PlannedRun, plan_suite
from .scheduler import Scheduler
from .sites import OnCluster, ThisMachine


class SuiteFailed(RunError):
    """Some runs failed, and the others are done. `runs` has the status of each."""

    def __init__(self, runs: list[dict[str, Any]]) -> None:
        failed = sum(run["state"] != "done" for run in runs)
        super().__init__(f"{failed:,} of {several(len(runs), 'run')} failed. The same command tries them again")
        self.runs = runs


def dry_run(
    suite: str | PathLike[str], *, out: Where | None = None, settings: Pairs = (), **keys: Any
) -> dict[str, Any]:
    """Check every run of a suite and estimate the cost of those that are not done. Nothing is written."""
    declared = read_suite(str(suite), as_pairs(settings, keys))
    launches, place = plan_suite(declared), absolute(locate(out or "results"))
    left, names = _survey(launches, place)[0], [run.name for launch in launches for run in launch.runs]
    cost, refusal = estimate(left), None
    try:
        for launch in _kinds(left):
            _check_fits(launch)
        check_disk(cost.disk_bytes, place)
    except InputError as error:
        refusal = str(error)
    return {
        "name": declared.name,
        "runs": names,
        "repeated": sum(grid.size for grid in declared.grids) - len(names),
        "done": len(names) - cost.runs,
        "core_hours": cost.core_seconds / 3600,
        "disk_bytes": round(cost.disk_bytes),
        "largest": {"cpus": cost.largest.cpus, "gpus": cost.largest.gpus, "memory_bytes": round(cost.largest.memory)},
        "refused_here": refusal,
    }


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
    address, say = chosen_address(address, in_process), console(progress).print
    if in_ray_job():
        check_lasting(out)
    place = absolute(locate(out or "results"))

    def fits(seeds: list[Launch]) -> None:
        try:
            _check_fits(seeds[0], in_process)
        except InputError:
            if _survey(seeds, place)[0]:  # runs that were done elsewhere need no room
                raise

    launches = plan_suite(declared) if address else plan_suite(declared, fits)
    left, new = _survey(launches, place)
    cost = estimate(left)
    check_disk(cost.disk_bytes, place)
    folders = [RunFolder(place / run.name) for launch in launches for run in launch.runs]
    say(f"Suite {declared.name}: {several(len(folders), 'run')} in {place}, {cost.runs:,} still to do.")
    failed: dict[str, str] = {}
    with ExitStack() as stack:
        if left:
            if redis:
                from ..redis_board import redis_board

                opened = stack.enter_context(redis_board(redis, declared.lease_seconds, say))
            cluster = stack.enter_context(joined(address, declared.name, place, say)) if address else None
            if cluster:
                cluster.check_fits([(launch.name, launch.needs(1)) for launch in _kinds(left)])
            board = opened if redis else stack.enter_context(plain_board(place))
            each(lambda run: _create(run, place), new, place)
            scheduler = Scheduler(declared.name, left, place, board, say)
            with suppress(KeyboardInterrupt):
                _schedule(scheduler, declared.name, cluster, in_process, say)
            failed = scheduler.failed
            if scheduler.unfinished:
                raise Interrupted(f"Stopped, with {several(len(scheduler.unfinished), 'run')} still to do in {place}.")
    runs = each(status_entry, folders, place)
    for run, folder in zip(runs, folders, strict=True):
        if folder.path.name in failed:
            run |= {"state": "failed", "error": failed[folder.path.name]}  # though another job may be trying it again
    if any(run["state"] != "done" for run in runs):
        raise SuiteFailed(runs)
    return runs


def _kinds(launches: Sequence[Launch]) -> list[Launch]:
    """One of each size."""
    return list({(id(launch.configuration), len(launch.runs)): launch for launch in launches}.values())


def _check_fits(launch: Launch, in_process: bool = False) -> None:
    """Unless it asks for collectors, a launch that crowds the machine has its workers as threads."""
    check_machine(launch.needs(launch.collectors or 1), processes=bool(launch.collectors) and not in_process)


def _survey(launches: Sequence[Launch], place: Location) -> tuple[list[Launch], list[PlannedRun]]:
    """The launches without the runs that are done, and the runs that have no folder yet."""
    if place.is_file():
        raise InputError(f"{place} is a file, and --out takes a folder")

    def done(run: PlannedRun) -> bool | None:
        folder = RunFolder(place / run.name)
        stored = check_same(folder, run.configuration, **run.own)
        return stored_status(folder, stored).reached(run.configuration.settings.steps) if stored else None

    runs = [run for launch in launches for run in launch.runs]
    found = dict(zip((run.name for run in runs), each(done, runs, place), strict=True))
    left = [replace(launch, runs=tuple(run for run in launch.runs if not found[run.name])) for launch in launches]
    return [launch for launch in left if launch.runs], [run for run in runs if found[run.name] is None]


def _create(run: PlannedRun, place: Location) -> None:
    if not check_same(folder := RunFolder(place / run.name), run.configuration, **run.own):
        folder.create(run.config())


def _schedule(
    scheduler: Scheduler, name: str, cluster: Cluster | None, in_process: bool, say: Callable[[str], None]
) -> None:
    if cluster or in_process:
        with stop_requests(say) as stop:
            return scheduler.run(OnCluster(cluster) if cluster else ThisMachine(on_ray=False), stop, lambda: None)
    for tries in range(1, TRIES + 1):
        with local_ray(name, say), stop_requests(say) as stop:
            from ..ray_placement import check_ray

            try:
                return scheduler.run(ThisMachine(on_ray=True), stop, check_ray)
            except WorkerLost as error:
                if tries == TRIES:
                    raise
                say(f"{error} Going on from the last checkpoints.")
