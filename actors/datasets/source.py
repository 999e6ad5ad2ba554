"""What every kind of recorded data has to offer."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from echelon.envs.spaces import ActionSpace, described_bounds
from echelon.envs.task import State, Task
from echelon.replay.episodes import Episodes

if TYPE_CHECKING:
    from gymnasium.spaces import Space


@dataclass(frozen=True)
class TaskFormat:
    """All of a task that decides how recorded episodes are read for it. Unlike a `Task`, it can key a cache."""

    name: str
    observation_size: int
    goal_size: int
    actions: ActionSpace
    time_limit: int | None  # if the environment itself has one
    never_terminates: bool
    sparse: bool  # every reward is −1 or 0
    read_stacked: Callable[[Space[Any], Any], State] | None

    @property
    def its_actions(self) -> str:
        """For a message about other actions."""
        return f"{self.name} has {described_bounds(self.actions.bounds)}"

    @staticmethod
    def of(task: Task) -> TaskFormat:
        return TaskFormat(
            name=task.name,
            observation_size=task.observation_size,
            goal_size=task.goal_size,
            actions=task.actions,
            time_limit=None if task.own_limit else task.episode_steps,
            never_terminates=task.fixed_length,
            sparse=bool(task.goals and task.goals.sparse),
            read_stacked=task.read_stacked,
        )


class Source(Hashable, Protocol):
    """Recorded episodes where they lie. It is small and hashable, and equal to another only while its files are.

    Its methods raise `ValueError` with a sentence that can follow the data's name.
    """

    def digest(self) -> str:
        """Reads the data, and returns its SHA-256."""

    def episodes(self, task: TaskFormat) -> Iterator[Episodes]:
        """Yields all the episodes, in a fixed order and in Echelon's units."""

    def caveats(self, task: str, task_settings: Mapping[str, Any]) -> Iterator[str]:
        """Yields what a user should know before training on this data in such a task."""
