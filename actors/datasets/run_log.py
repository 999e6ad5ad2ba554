"""The episodes that another run has logged."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from echelon.actors.datasets.source import TaskFormat
from echelon.core.errors import RunError, unknown
from echelon.core.settings import flatten
from echelon.envs.spaces import described_bounds
from echelon.replay.episodes import Episodes
from echelon.replay.index import TableIndex
from echelon.replay.log import read_log
from echelon.runs import checkpoints
from echelon.runs.checkpoints import Checkpoint, File
from echelon.runs.cleanup import has_lost_replay
from echelon.runs.folder import RunFolder

# These settings of a task change no step of a training episode.
_HARMLESS = ("eval_args", "success", "success_at", "position", "reach", "accept_faults")


@dataclass(frozen=True)
class RunLog:
    """One table of a run, as its newest checkpoint has it."""

    folder: RunFolder
    files: tuple[File, ...]
    first_key: int  # the files may hold older blocks too, depending on when checkpoints were written
    lost_steps: int  # that the run played, and no longer has
    config: Mapping[str, Any] = field(compare=False)

    @staticmethod
    def open(folder: RunFolder, table: str = "") -> RunLog:
        """Finds the log of a table, by default that of the run's first agent."""
        config = folder.stored()
        checkpoint = _newest_checkpoint(folder)
        steps = checkpoint.progress.steps
        table = table or next(iter(config["agents"].values()))
        if table not in steps:
            raise ValueError(unknown("table", table, steps))
        if has_lost_replay(folder):
            raise ValueError("`echelon prune` has deleted this run's episodes; it spares a run with keep_episodes=true")
        files = tuple(segment.file for segment in checkpoint.episodes if segment.table == table)
        if not files:
            raise ValueError(
                f"this run has logged no episodes of its table {table}. An on-policy method logs them only with "
                "keep_episodes=true"
            )
        if config["settings"].get("keep_episodes"):
            return RunLog(folder, files, first_key=0, lost_steps=0, config=config)
        index = TableIndex(checkpoint.load(folder, "tables")[table]["blocks"])
        lost_steps = steps[table] - index.steps if index.first_key else 0
        return RunLog(folder, files, index.first_key, lost_steps, config)

    def digest(self) -> str:
        """Hashes the episodes and not the files, which differ with the run's shards and checkpoints."""
        digest = hashlib.sha256()
        for episodes in self._blocks():
            for name, column in sorted(episodes.columns.items()):
                digest.update(f"{name} {column.dtype} {column.shape}".encode())
                digest.update(column.tobytes())
        return digest.hexdigest()

    def episodes(self, task: TaskFormat) -> Iterator[Episodes]:
        recorded = self.config["action_bounds"]  # older runs do not say
        if recorded not in (None, task.actions.bounds):
            raise ValueError(f"it was played with {described_bounds(recorded)}, but {task.its_actions}")
        yield from self._blocks()

    def caveats(self, task: str, task_settings: Mapping[str, Any]) -> Iterator[str]:
        if self.lost_steps:
            yield (
                f"it lacks the run's first {self.lost_steps:,} steps, since a run keeps only its last replay_steps "
                "unless it has keep_episodes=true"
            )
        if other := self._other_task(task, task_settings):
            yield f"it was played {other}, so its rewards and dynamics may not be this task's"

    def _other_task(self, task: str, task_settings: Mapping[str, Any]) -> str | None:
        if self.config["task"] != task:
            return f"on {self.config['task']}"
        theirs = dict(flatten(self.config["settings"]["task"]))
        ours = dict(flatten(task_settings))
        differing = [key for key in sorted({*theirs, *ours}) if theirs.get(key) != ours.get(key)]
        telling = [f"task.{key}" for key in differing if key.partition(".")[0] not in _HARMLESS]
        return f"with another {' and '.join(telling)}" if telling else None

    def _blocks(self) -> list[Episodes]:
        by_key: dict[int, Episodes] = {}
        for file in self.files:
            path = self.folder.path / file.path
            if not file.intact(self.folder):
                raise ValueError(f"{path} is missing or damaged. If its run is being trained, wait until that ends")
            by_key |= {key: episodes for key, episodes in read_log(path) if key >= self.first_key}
        return [by_key[key] for key in sorted(by_key)]


def _newest_checkpoint(folder: RunFolder) -> Checkpoint:
    try:
        checkpoint = checkpoints.latest(folder, lambda each: [each.arrays["tables"]])
    except RunError as error:
        raise ValueError("this run has no checkpoint that is whole") from error
    if not checkpoint:
        raise ValueError("this run has no checkpoint yet")
    return checkpoint
