"""Playing one evaluation episode, and turning it into a film."""

from collections.abc import Mapping

from echelon.actors.behaviours import Behaviour, Start
from echelon.actors.lane import Played, play_lane
from echelon.core.arrays import Array
from echelon.envs.footage import Columns, last_step
from echelon.envs.registry import kind_of
from echelon.envs.task import Envs, Task
from echelon.reports.video import INK, Film, captioned


def film(task: Task, behaviour: Behaviour, start: Start, title: str) -> tuple[Film, Mapping[str, Array]]:
    """Plays one episode, and returns its captioned film and its outcomes."""
    episodes: list[Played] = []

    def play(envs: Envs) -> Columns:
        episodes.append(play_lane(task, envs, behaviour, start, quota=1))
        return episodes[0].episodes.columns

    footage = kind_of(task.name).film(task, play)
    (played,) = episodes
    frames = []
    for step, picture, aims in footage.shots:
        caption = f"step {step}"
        if step == last_step(played.episodes.columns) and "success" in played.outcomes:
            verdict = "success" if played.outcomes["success"][0] else "no success"
            caption = f"{verdict}, {caption}"
        frames.append(captioned(picture, [[(title, INK), (caption, INK)], aims]))
    return Film(frames, footage.rate), played.outcomes
