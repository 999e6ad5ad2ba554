"""Settings of a task: the `task.*` keys."""

from __future__ import annotations

from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from ..runs.schema import Count, Positive, Section, Whole


def _tidy(layout: str) -> str:
    """Blank lines, spaces and letter case mean nothing in a map."""
    return "\n".join(row for line in layout.upper().splitlines() if (row := "".join(line.split())))


class MazeSettings(Section):
    layout: Annotated[str, AfterValidator(_tidy)] | None = None
    """A map in place of the task's: # wall, . open, S start, G evaluation goal, B pushable block. Up is +y."""
    evaluation_goal: tuple[float, float] | None = None
    """The goal of every evaluation episode, in place of the task's or the map's."""


class NoSettings(Section):
    """The rooms are as MiniGrid has them."""


class OutsideSettings(Section):
    args: dict[str, JsonValue] = Field(default={})
    """Keyword arguments for `gymnasium.make`."""
    episode_steps: Count | None = None
    """The episode limit, in place of the environment's own, or of 1,000 if it has none."""
    success: str | None = None
    """The key of `info` that tells success at the last step. By default `is_success` or `success`."""
    position: Annotated[tuple[Whole, ...], Field(min_length=1)] | None = None
    """The entries of the flattened observation that subgoals move. By default the achieved goal."""
    reach: Positive | None = None
    """The largest subgoal offset. By default half the spread of positions and goals under random actions."""


TaskSettings = MazeSettings | NoSettings | OutsideSettings
