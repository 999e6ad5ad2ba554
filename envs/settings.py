"""Settings of a task: the `task.*` keys."""

from __future__ import annotations

from typing import Annotated, Literal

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
    """The episode limit, in place of the environment's own. One that never ends an episode gets 1,000."""
    success: str | None = None
    """The key of `info` that tells success. By default `is_success` or `success`."""
    success_at: Literal["last", "any"] | None = None
    """Whether an episode is a success by its `last` step, which is the default, or by `any` step."""
    position: Annotated[tuple[Whole, ...], Field(min_length=1)] | None = None
    """The entries of the flattened observation that subgoals move. By default the achieved goal."""
    reach: Positive | None = None
    """The largest subgoal offset. By default half the spread of positions and goals under random actions."""
    accept_faults: bool | None = None
    """Train although the trial found a fault that makes results wrong. It may be given when a run is resumed."""


TaskSettings = MazeSettings | NoSettings | OutsideSettings
