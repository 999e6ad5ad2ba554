"""`train`: claim a run folder, start the workers, and make attempts until the run ends."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from ..runs.attempt import Attempt
from ..runs.errors import InputError, RunError
from ..runs.folder import RunFolder
from ..runs.progress import read_status
from .crew import hire
from .display import Display
from .experiment import Experiment, plan
from .limits import check_workers
from .local_ray import local_ray
from .loop import Loop
from .overrides import from_file, from_pairs
from .placement import Placement, ThreadPlacement, WorkerLost
from .run import Run
from .signals import stop_requests

_LOSSES = 3  # of workers, with no new checkpoint in between, before a run fails


class Interrupted(KeyboardInterrupt):
    """Training was stopped by a signal. The same call resumes it."""


def train(
    method: str,
    task: str,
    *,
    out: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | Sequence[tuple[str, Any]] = (),
    collectors: int | None = None,
    shards: int = 1,
    in_process: bool = False,
    progress: bool = True,
    **keys: Any,
) -> Run:
    """Train a method on a task, or resume or extend the run in `out`.

    Settings come from the TOML file `config`, and over those from `settings`, which takes dotted keys, and
    from keywords, such as `seed=1`, `steps="2M"`, `preset="paper"` or `low={"batch": 256}`. How many
    `collectors` and `shards` there are, and whether they run `in_process` or on Ray, never changes the result.

    Raises `InputError` before anything is written, `RunError` if training fails, and `Interrupted` on Ctrl-C.
    """
    began = time.monotonic()
    pairs = [*(settings.items() if isinstance(settings, Mapping) else settings), *keys.items()]
    experiment = plan(method, task, [*(from_file(Path(config)) if config else []), *from_pairs(pairs)])
    check_workers(collectors, shards, processes=not in_process)
    folder = RunFolder(Path(out or experiment.default_folder()).expanduser().resolve())
    _check_same(folder, experiment)
    with folder.locked():
        if stored := _check_same(folder, experiment):  # again, in case another process came first
            experiment, status = experiment.as_stored(stored), read_status(folder)
            if status["state"] == "done" and status["steps"] >= experiment.settings.steps:
                return Run(folder, experiment)
        else:
            folder.create(experiment.config())
        with Display(experiment, folder.path, progress) as display:
            _attempts(experiment, folder, display, collectors, shards, in_process, began)
    return Run(folder, experiment)


def _check_same(folder: RunFolder, experiment: Experiment) -> dict[str, Any] | None:
    stored = folder.config()
    if stored and (differing := experiment.differences(stored)):
        raise InputError(f"{folder.path} holds another experiment: {'; '.join(differing)}. Choose another --out")
    return stored


def _attempts(
    experiment: Experiment,
    folder: RunFolder,
    display: Display,
    collectors: int | None,
    shards: int,
    in_process: bool,
    began: float,
) -> None:
    def new_attempt(began: float) -> Attempt:
        agents = experiment.config()["agents"]
        return Attempt(folder, agents, list(experiment.method.behaviours), experiment.settings.steps, began)

    def on_round() -> None:
        attempt.report("running")
        display.update(attempt.status)

    attempt, losses = new_attempt(began), []
    try:
        while True:
            try:
                with (
                    _placement(experiment, folder, display, in_process) as placement,
                    stop_requests(display.say) as stop,
                ):
                    display.begin(attempt.status)
                    crew = hire(placement, experiment, collectors, shards, attempt.path)
                    finished = Loop(experiment, crew, attempt).run(on_round, stop)
                    attempt.report("done" if finished else "interrupted")
                    display.update(attempt.status)
                break
            except WorkerLost as error:
                losses.append(attempt.checkpoint.progress.rounds if attempt.checkpoint else 0)
                if losses.count(losses[-1]) >= _LOSSES:
                    raise RunError(f"workers were lost {_LOSSES} times in a row. The last: {error}") from error
                attempt.report("failed", error)
                display.say(f"{error} Going on from the last checkpoint.")
                attempt = new_attempt(time.monotonic())
    except KeyboardInterrupt:
        if not (finished := attempt.status.state == "done"):
            attempt.report("interrupted")
    except Exception as error:
        with suppress(OSError):  # the disk may be the cause
            attempt.report("failed", error)
        raise RunError(f"{error}\nThe last checkpoint is kept. Details: {attempt.path / 'error.txt'}") from error
    if not finished:
        saved = attempt.checkpoint.progress.main_steps if attempt.checkpoint else 0
        raise Interrupted(f"Stopped, with {saved:,} steps saved in {folder.path}.")


@contextmanager
def _placement(experiment: Experiment, folder: RunFolder, display: Display, in_process: bool) -> Iterator[Placement]:
    """Each attempt has a Ray of its own, since what was lost may have been a part of Ray."""
    timeout = experiment.settings.timeout_seconds
    if in_process:
        with closing(ThreadPlacement(timeout)) as threads:
            yield threads
        return
    with local_ray() as ray:
        from .ray_placement import RayPlacement, ship_by_value

        if ray.dashboard:
            display.say(f"Ray dashboard: {ray.dashboard} (`ray get-auth-token` prints its token)")
        if experiment.recipe.sources:
            ship_by_value(experiment.recipe.build)
        actors = RayPlacement(folder.path.name, timeout)
        with nullcontext() if ray.ours else closing(actors):  # our own Ray takes its actors with it, and quietly
            yield actors
