"""A run's status. Only a heartbeat says that it is running, and only its stored weights say how far it has come."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import BaseModel

from echelon.core.errors import InputError
from echelon.core.storage import PARTIAL, Location, Where, each, locate, names, read_if_there, write
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint, File
from echelon.runs.folder import RunFolder, find_runs
from echelon.runs.heartbeat import HEARTBEAT, TOKEN_SUFFIX, is_alive
from echelon.runs.progress import Progress
from echelon.runs.revision import changes, unrecorded_origins

STATUS = "status.json"
State = Literal["waiting", "running", "interrupted", "stopped", "done", "failed"]


class Status(BaseModel):
    """What an attempt last recorded of itself."""

    state: State
    target_steps: int
    resumed_from_steps: int = 0
    error: str | None = None
    progress: Progress
    abridged: bool = False  # it has only the evaluations that its summary needs, as while the attempt runs
    rests_on: list[File] = []  # a manifest and its weights. While they are intact, all of `progress` is stored

    def reached(self, steps: int) -> bool:
        return self.state == "done" and self.progress.main_steps >= steps

    def summary(self) -> dict[str, Any]:
        progress = self.progress
        agents = {agent: progress.summary(agent) for agent in progress.agents}
        return {
            **self.model_dump(include={"state", "target_steps", "resumed_from_steps", "error"}),
            **next(iter(agents.values())),
            **progress.model_dump(include={"seconds", "updates", "rows_sampled", "weights_sha256"}),
            "revision": progress.origins[-1].revision if progress.origins else None,
            "changes": changes(progress.origins),
            "agents": agents,
        }


def recorded_status(attempt: Location) -> Status | None:
    """Returns an attempt's status file as it is, or None if that is missing or damaged."""
    try:
        return Status.model_validate_json(read_if_there(attempt / STATUS) or b"")
    except ValueError:
        return None


def current_status(folder: RunFolder, config: dict[str, Any]) -> Status:
    attempts = folder.attempts()
    if not attempts:
        return _no_progress(config, "waiting")
    # The heartbeat is read first: a holder records how its attempt ended before it lets go.
    alive = is_alive(attempts[-1])
    if alive and (recorded := recorded_status(attempts[-1])) and recorded.state == "running":
        return recorded
    status = _saved_status(folder, config, attempts)
    if alive and not _has_begun(attempts[-1]):
        status.state = "waiting"
        status.error = None
    return status


def saved_status(folder: RunFolder, config: dict[str, Any]) -> Status:
    """Returns the status that the run would have if nobody were training it."""
    return _saved_status(folder, config, folder.attempts())


def status_with_history(folder: RunFolder, config: dict[str, Any]) -> Status:
    """Returns the status with all of the run's evaluations. Scores stay true if the weights are lost, or were left out
    of a copy, so this believes the record of an attempt that has ended."""
    attempts = folder.attempts()
    recorded = _newest_record(attempts)
    if recorded and recorded.state != "running":
        status = recorded
    else:
        status = _saved_status(folder, config, attempts)
        if recorded and not recorded.abridged and not status.progress.main_steps:
            status.progress = recorded.progress
        if recorded and is_alive(attempts[-1]):
            status.state = "running"
    with_origins(status.progress, attempts)
    return status


def _newest_record(attempts: Sequence[Location]) -> Status | None:
    """Returns the status file of the newest attempt that began, unless it is missing or damaged."""
    for attempt in reversed(attempts):
        recorded = recorded_status(attempt)
        if recorded or _has_begun(attempt):
            return recorded
    return None


def with_origins(progress: Progress, attempts: Sequence[Location]) -> Progress:
    """Fills in the origins of a run from before they were recorded."""
    if progress.main_steps and not progress.origins:
        progress.origins = [origin for origin in unrecorded_origins(attempts) if origin.steps < progress.main_steps]
    return progress


def _saved_status(folder: RunFolder, config: dict[str, Any], attempts: Sequence[Location]) -> Status:
    status = _newest_record(attempts) or _no_progress(config, "interrupted" if attempts else "waiting")
    if status.rests_on and all(file.intact(folder) for file in status.rests_on):
        return status
    checkpoint, _ = checkpoints.search(folder, Checkpoint.weights)
    saved = checkpoint.progress if checkpoint else Progress.none(config["agents"])
    if status.state == "running":
        status.state = "interrupted"
    if status.state == "done" and not _holds_all_of(saved, status.progress):
        status.state = "interrupted"
        status.error = f"it had finished at {status.progress.main_steps:,} steps, but those weights are lost or damaged"
    saved.finished = saved.finished or status.state == "done"  # the first release's checkpoints do not say so
    status.progress = with_origins(saved, attempts)
    status.abridged = False
    status.rests_on = []
    return status


def _holds_all_of(saved: Progress, recorded: Progress) -> bool:
    return (saved.steps, saved.weights_sha256) == (recorded.steps, recorded.weights_sha256)


def _has_begun(attempt: Location) -> bool:
    """An attempt's folder holds only its lease from its claim until its driver is up."""
    return any(name != HEARTBEAT and not name.endswith((TOKEN_SUFFIX, PARTIAL)) for name in names(attempt))


def _no_progress(config: dict[str, Any], state: State) -> Status:
    return Status(state=state, target_steps=config["settings"]["steps"], progress=Progress.none(config["agents"]))


def close_attempt(folder: RunFolder, number: int, state: State, error: str | None, target_steps: int) -> None:
    """Records how an attempt ended on its behalf, since it may have died."""
    status = saved_status(folder, folder.stored())
    closed = status.model_copy(update={"state": state, "error": error, "target_steps": target_steps})
    write(folder.attempt(number) / STATUS, closed.model_dump_json().encode(), inside=folder.attempt(number))


def read_status(folder: RunFolder) -> dict[str, Any]:
    """Returns one run's entry in `echelon status --json`."""
    config = folder.stored()
    identity = {"path": str(folder.path), "seed": config["settings"]["seed"]}
    summary = current_status(folder, config).summary()
    return {key: config[key] for key in ("method", "task", "repeatable")} | identity | summary


def status_entry(folder: RunFolder) -> dict[str, Any]:
    """As `read_status`, but a run that cannot be read is listed as failed, with the reason."""
    try:
        return read_status(folder)
    except (InputError, OSError) as error:
        unread = Status(state="failed", target_steps=0, error=str(error), progress=Progress.none({"": ""}))
        unknown = dict.fromkeys(("method", "task", "repeatable", "seed")) | {"path": str(folder.path)}
        return unknown | unread.summary() | {"agents": {}}


def status(directory: Where) -> list[dict[str, Any]]:
    """Returns one entry for each run at or below a folder."""
    top = locate(directory)
    return each(status_entry, find_runs(top), top)
