"""The `task.*` settings of a maze."""

from typing import Annotated

from pydantic import AfterValidator

from echelon.core.settings import Count, Section
from echelon.envs.mazes.maze import Rectangle, Reward


def _tidy(layout: str) -> str:
    """Blank lines, spaces and letter case mean nothing in a map."""
    return "\n".join(row for line in layout.upper().splitlines() if (row := "".join(line.split())))


def _ordered(wall: Rectangle) -> Rectangle:
    x_low, y_low, x_high, y_high = wall
    if x_low >= x_high or y_low >= y_high:
        raise ValueError("a wall is [lowest x, lowest y, highest x, highest y], and needs a width and a depth")
    return wall


class MazeSettings(Section):
    layout: Annotated[str, AfterValidator(_tidy)] | None = None
    """A map in place of the task's: # wall, . open, S start, G evaluation goal, B pushable block, ~ chasm. Up is +y."""
    thin_walls: tuple[Annotated[Rectangle, AfterValidator(_ordered)], ...] | None = None
    """Walls of any size beside the map's, each as `[lowest x, lowest y, highest x, highest y]`."""
    evaluation_goal: tuple[float, float] | None = None
    """The x and y of the goal of every evaluation episode, in place of the task's or the map's."""
    reward: Reward | None = None
    """`dense` is minus the distance to the goal. `sparse` is −1, or 0 at the goal. By default it is the task's."""
    episode_steps: Count | None = None
    """The steps of an episode, in place of the task's."""
