"""The rooms as a kind of task."""

import gymnasium

from echelon.core.settings import Section
from echelon.envs.footage import Footage, Play
from echelon.envs.kind import Defaults, TaskKind
from echelon.envs.rooms.tasks import rooms_task
from echelon.envs.task import Task


class RoomsTaskSettings(Section):
    """There are none: the rooms are as MiniGrid has them."""


class Rooms(TaskKind[RoomsTaskSettings]):
    """MiniGrid's locked rooms, in which instructions name the sub-goals."""

    settings = RoomsTaskSettings
    summaries = {  # noqa: RUF012
        "Rooms4": "Rooms6 with four rooms.",
        "Rooms6": "MiniGrid's LockedRoom: find the key, unlock the door and reach the exit.",
    }

    def make(self, name: str, settings: RoomsTaskSettings) -> Task:
        return rooms_task(name)

    def register_with_gymnasium(self) -> None:
        for name in self.summaries:
            args = {"name": name}
            gymnasium.register(f"echelon/{name}-v0", f"{__package__}.minigrid_env:RoomsEnv", kwargs=args)
            gymnasium.register(f"echelon/{name}Subgoals-v0", f"{__package__}.subgoal_env:SubgoalEnv", kwargs=args)

    def defaults(self, task: Task) -> list[Defaults]:
        return [{"steps": 2_000_000, "eval_every": 500_000, "eval_episodes": 1000, "lane_steps": 1000}]

    def step_seconds(self, task: Task) -> float:
        return 8e-6

    def film(self, task: Task, play: Play) -> Footage:
        from echelon.envs.rooms.video import film  # loads MiniGrid and Pillow

        return film(task, play)
