"""The pictures of one episode, as a kind of task draws them. `reports/video.py` turns them into a file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.task import Envs, State, Step

if TYPE_CHECKING:
    from PIL import Image

# The colours of a goal and of a subgoal, in pictures and captions.
GOAL = "#1a7f4b"
SUBGOAL = "#1f63d6"
MOST_FRAMES = 250  # a longer episode is shown faster

Columns = Mapping[str, Array]  # of one episode, as replay stores it: a row for each step, and one for the last state
Play = Callable[[Envs], Columns]  # plays one episode in a batch of one environment
Line = Sequence[tuple[str, str]]  # of a caption: texts and their colours. The last is set flush right


class Shot(NamedTuple):
    """One frame of a video."""

    step: int
    picture: Image.Image
    aims: Line  # what the agent is after


@dataclass(frozen=True)
class Footage:
    """The frames of one episode."""

    shots: Sequence[Shot]
    rate: int = 25  # frames a second


@dataclass(frozen=True)
class Watched(Envs):
    """Environments that call `look` at each new state."""

    envs: Envs
    look: Callable[[], None]

    def reset(self, rng: np.random.Generator, evaluation: bool) -> State:
        state = self.envs.reset(rng, evaluation)
        self.look()
        return state

    def step(self, action: Array, playing: Array) -> Step:
        step = self.envs.step(action, playing)
        self.look()
        return step


def last_step(columns: Columns) -> int:
    """Returns the row of an episode's last state, which is its number of steps."""
    return len(columns["remaining"]) - 1


def chosen(columns: Columns, name: str, step: int) -> Array | None:
    """Returns a behaviour's own column at a step, if it has that. The last row shows the choice before it."""
    values = columns.get(name)
    return None if values is None else values[min(step, len(values) - 2)]
