"""Playing one evaluation episode, and turning it into a film."""

from collections.abc import Mapping
from dataclasses import replace

from echelon.actors.behaviours import Behaviour, Start
from echelon.actors.lane import Played, play_lane
from echelon.core.arrays import Array
from echelon.envs.footage import Columns, last_step
from echelon.envs.registry import kind_of
from echelon.envs.task import Envs, Task
from echelon.policies.grid import Sketch
from echelon.reports.sketches import with_sketch
from echelon.reports.video import INK, Film, captioned


def film(task: Task, behaviour: Behaviour, start: Start, title: str) -> tuple[Film, Mapping[str, Array]]:
    """Plays one episode, and returns its captioned film and its outcomes."""
    episodes: list[Played] = []
    sketches: list[Sketch] = []  # one for each action, if the behaviour has a map

    def play(envs: Envs) -> Columns:
        episodes.append(play_lane(task, envs, behaviour, replace(start, sketches=sketches), quota=1))
        return episodes[0].episodes.columns

    footage = kind_of(task.name).film(task, play)
    (played,) = episodes
    frames = []
    for step, picture, aims in footage.shots:
        caption = f"step {step}"
        if step == last_step(played.episodes.columns) and "success" in played.outcomes:
            verdict = "success" if played.outcomes["success"][0] else "no success"
            caption = f"{verdict}, {caption}"
        if sketches:
            picture = with_sketch(picture, sketches[min(step, len(sketches) - 1)])
        frames.append(captioned(picture, [[(title, INK), (caption, INK)], aims]))
    return Film(frames, footage.rate), played.outcomes
