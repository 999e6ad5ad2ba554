"""Tasks. Importing this package registers the mazes and the rooms with Gymnasium, as `echelon/AntMaze-v0` and so on."""

import gymnasium

from echelon.envs.mazes.maze import EPISODE_STEPS, MAZES
from echelon.envs.rooms.floor import FLOORS
from echelon.envs.task import Task

__all__ = ["Task"]

for _name in MAZES:
    gymnasium.register(
        f"echelon/{_name}-v0",
        f"{__name__}.mazes.gym_env:MazeEnv",
        max_episode_steps=EPISODE_STEPS,
        kwargs={"name": _name},
    )
for _name in FLOORS:
    gymnasium.register(f"echelon/{_name}-v0", f"{__name__}.rooms.real:RoomsEnv", kwargs={"name": _name})
    gymnasium.register(
        f"echelon/{_name}Subgoals-v0", f"{__name__}.rooms.subgoal_env:SubgoalEnv", kwargs={"name": _name}
    )
