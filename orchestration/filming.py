"""Playing one evaluation episode, and turning it into a film."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from ..actors.behaviours import Behaviour, Start
from ..actors.lane import Played, play_lane
from ..envs.maze_batch import MazeBatch
from ..envs.outside_batch import OutsideBatch
from ..envs.rooms.floor import whole
from ..envs.rooms.instructions import INSTRUCTIONS, SILENCE
from ..envs.task import Array, Envs, State, Step, Task
from ..reports.video import GOAL, INK, SUBGOAL, Film, Line, captioned
from ..reports.video_maze import MazeView
from ..runs.errors import InputError
from .local_ray import environment

_MOST_FRAMES = 250  # a longer episode is shown faster
_RATE, _ROOMS_RATE = 25, 5
_TILE = 24  # pixels

Play = Callable[[Envs], Played]
Shot = tuple[int, Image.Image, Line]  # a step, its picture, and what the agent is after


def film(task: Task, behaviour: Behaviour, start: Start, title: str) -> tuple[Film, Mapping[str, Array]]:
    """The film, and the episode's outcomes."""

    def play(envs: Envs) -> Played:
        return play_lane(task, envs, behaviour, start, quota=1)

    envs = task.make(1)
    if isinstance(envs, MazeBatch):
        played, shots = _in_maze(envs, play)
    elif isinstance(envs, OutsideBatch):
        played, shots = _outside(task.name, envs, play)
    else:
        played, shots = _in_rooms(task.name, envs, play)
    last, success = played.episodes.rows - 1, played.outcomes.get("success")
    verdict = "" if success is None else "success, " if success[0] else "no success, "
    frames = [
        captioned(picture, [[(title, INK), (f"{verdict * (step == last)}step {step}", INK)], aims])
        for step, picture, aims in shots
    ]
    return Film(frames, _ROOMS_RATE if task.discrete else _RATE), played.outcomes


@dataclass(frozen=True)
class _Watched(Envs):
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


def _in_maze(batch: MazeBatch, play: Play) -> tuple[Played, list[Shot]]:
    poses: list[Array] = []  # observations lack the large blocks
    played = play(_Watched(batch, lambda: poses.append(batch.physics.qpos[0].copy())))
    columns, last = played.episodes.columns, played.episodes.rows - 1
    view, shots = MazeView(batch.maze, columns["goal"][0]), list[Shot]()
    distances = np.linalg.norm(columns["observation"][:, batch.maze.goals.achieved] - columns["goal"], axis=1)
    for step in [*range(0, last, -(-last // _MOST_FRAMES)), last]:
        subgoal = _chosen(played, "subgoal", step)
        aims = [("goal of the block" if batch.maze.small_block else "goal", GOAL)]
        aims += [("subgoal", SUBGOAL)] * (subgoal is not None) + [(f"distance {distances[step]:.1f}", GOAL)]
        shots.append((step, view.picture(poses[step], columns["observation"][: step + 1, :2], subgoal), aims))
    return played, shots


def _in_rooms(name: str, envs: Envs, play: Play) -> tuple[Played, list[Shot]]:
    from ..envs.rooms.real import RoomsEnv

    played, env = play(envs), RoomsEnv(name)
    columns, shots = played.episodes.columns, list[Shot]()
    given = int(columns["goal"][0, 0])
    for step, state in enumerate(whole(columns["observation"])):
        env.load(state)
        instruction = _chosen(played, "instruction", step)
        number = given if instruction is None else int(instruction)
        aims = [(f"instruction: {INSTRUCTIONS[number]}", SUBGOAL)] if number != SILENCE else []
        aims.append(("goal: the green exit" if given == SILENCE else "", GOAL))
        shots.append((step, Image.fromarray(env.get_full_render(highlight=False, tile_size=_TILE)), aims))
    return played, shots


class _Rendered(OutsideBatch):
    """An outside environment that keeps its own pictures, of fewer steps as the episode grows long."""

    def __init__(self, name: str, plain: OutsideBatch) -> None:
        self.pictures: dict[int, Image.Image] = {}
        self._name, self._step, self._stride = name, -1, 1
        with self._refusing():
            registration = plain.outside.registration.with_args(render_mode="rgb_array")
            super().__init__(replace(plain.outside, registration=registration), 1)

    def look(self) -> None:
        self._step += 1
        if len(self.pictures) > _MOST_FRAMES:
            self._stride *= 2
            self.pictures = {step: each for step, each in self.pictures.items() if step % self._stride == 0}
        if self._step % self._stride == 0:
            self.pictures[self._step] = self.picture()

    def picture(self) -> Image.Image:
        with self._refusing():
            pixels: object = self.copies[0].render()
            if not isinstance(pixels, np.ndarray):
                raise TypeError(f"render() gave {type(pixels).__name__}, and no array")
            return Image.fromarray(pixels.astype(np.uint8)).convert("RGB")

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise InputError(
                f'a video of {self._name} needs its render_mode "rgb_array", which failed: {error!r}. '
                "With no display, MuJoCo draws only if EGL or OSMesa is installed and MUJOCO_GL is egl or osmesa"
            ) from error


def _outside(name: str, plain: OutsideBatch, play: Play) -> tuple[Played, list[Shot]]:
    windowless = {"SDL_VIDEODRIVER": os.environ.get("SDL_VIDEODRIVER", "dummy")}  # or pygame looks for a display
    with environment(windowless), closing(plain), closing(_Rendered(name, plain)) as batch:
        played = play(_Watched(batch, batch.look))
        pictures = batch.pictures | {played.episodes.rows - 1: batch.picture()}
    shots = list[Shot]()
    for step, picture in pictures.items():
        goal, subgoal = played.episodes.columns["goal"][step], _chosen(played, "subgoal", step)
        shots.append((step, picture, [(_numbers("goal", goal), GOAL), (_numbers("subgoal offset", subgoal), SUBGOAL)]))
    return played, shots


def _chosen(played: Played, column: str, step: int) -> Array | None:
    """A behaviour's own column, if it has it. Nothing is chosen on the last row, which shows the choice before."""
    values = played.episodes.columns.get(column)
    return None if values is None else values[min(step, len(values) - 2)]


def _numbers(name: str, values: Array | None) -> str:
    if values is None or not len(values):
        return ""
    return f"{name} {', '.join(f'{value:.2f}' for value in values[:3])}{', ...' * (len(values) > 3)}"
