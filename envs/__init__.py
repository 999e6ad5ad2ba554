"""Tasks. Importing this package registers the mazes with Gymnasium, as `echelon/AntMaze-v0` and so on."""

import gymnasium

from .mazes import EPISODE_STEPS, MAZES
from .task import Task

__all__ = ["Task"]

for _name in MAZES:
    gymnasium.register(
        f"echelon/{_name}-v0", f"{__name__}.maze_env:MazeEnv", max_episode_steps=EPISODE_STEPS, kwargs={"name": _name}
    )
