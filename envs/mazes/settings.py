"""The `task.*` settings of a maze."""

from typing import Annotated

from pydantic import AfterValidator

from echelon.core.settings import Section


def _tidy(layout: str) -> str:
    """Blank lines, spaces and letter case mean nothing in a map."""
    return "\n".join(row for line in layout.upper().splitlines() if (row := "".join(line.split())))


class MazeSettings(Section):
    layout: Annotated[str, AfterValidator(_tidy)] | None = None
    """A map in place of the task's: # wall, . open, S start, G evaluation goal, B pushable block. Up is +y."""
    evaluation_goal: tuple[float, float] | None = None
    """The goal of every evaluation episode, in place of the task's or the map's."""
