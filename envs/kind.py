"""What a kind of task provides.

To add a kind, give it a folder beside `mazes/`, with a subclass of `TaskKind` in its `kind.py`, and list that in
`KINDS` in `registry.py`. Nothing else needs to change. `rooms/kind.py` is the shortest example. Importing
`echelon.envs` imports every kind, so a kind loads its simulator and its renderer only when they are used.

A single Gymnasium environment needs no kind of its own: `gym/` trains on it by its id.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from echelon.core.settings import Section
from echelon.envs.footage import Footage, Play
from echelon.envs.task import Task

Defaults = Mapping[str, Any]  # settings, with a table for each group. A method takes those that it has


class TaskKind[TaskSettings: Section](ABC):
    """A family of tasks, such as the mazes. It makes them, and brings their defaults, their cost and their videos."""

    settings: type[TaskSettings]  # the `task.*` keys
    summaries: Mapping[str, str] = {}  # its tasks by name, each with the line that `echelon list` shows

    @abstractmethod
    def make(self, name: str, settings: TaskSettings) -> Task:
        """Returns the task of this name, which is one of `summaries`."""

    def register_with_gymnasium(self) -> None:
        """Offers the tasks to other libraries, as `echelon/NAME-v0`. Importing `echelon.envs` calls it."""
        return

    def check_limits(self, name: str, settings: TaskSettings) -> None:
        """Raises `InputError` if a new run would be too slow to start. A stored run opens whatever this says."""
        return

    @abstractmethod
    def defaults(self, task: Task) -> list[Defaults]:
        """Returns the settings that suit the task, as layers in which the later ones win. A preset wins over all."""

    def preset_changes(self, task: Task, preset: str) -> Defaults:
        """Returns what has to differ from a preset on this task."""
        return {}

    @abstractmethod
    def step_seconds(self, task: Task) -> float:
        """Returns the CPU time of one environment step, roughly, for a suite's estimate."""

    @abstractmethod
    def film(self, task: Task, play: Play) -> Footage:
        """Has `play` play one episode in an environment of the task, and returns its pictures."""
