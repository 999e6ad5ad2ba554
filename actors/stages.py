"""Stages: tables that are filled once, with a number of episodes of their own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from echelon.actors.behaviours import Behaviour, Start
from echelon.actors.lane import Played, play_lane
from echelon.envs.task import Task
from echelon.replay.episodes import Episodes


@dataclass(frozen=True)
class Stage:
    source: Callable[[Start], Played]
    episodes: int
    after: int = 0  # the run's steps at which it is played
    files: Callable[[Episodes], Mapping[str, bytes]] | None = None  # that the run folder keeps, by their paths in it


@dataclass(frozen=True)
class Playing:
    """A source whose episodes a behaviour plays, all at once."""

    task: Task
    behaviour: Behaviour

    def __call__(self, start: Start) -> Played:
        return play_lane(self.task, self.task.make(len(start.episodes)), self.behaviour, start, 1)
