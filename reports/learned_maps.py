"""Reading the map that a run of `planner` has learned."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from echelon.core.arrays import Array
from echelon.envs.mazes.drawn import custom_maze
from echelon.envs.mazes.maze import MAZES
from echelon.envs.mazes.settings import MazeSettings
from echelon.policies.grid import Cell, Grid, GridMap, RouteCosts, Sketch
from echelon.reports.visits import UNREADABLE
from echelon.runs.checkpoints import manifests
from echelon.runs.folder import RunFolder


def read_learned_map(folder: RunFolder, config: Mapping[str, Any]) -> Sketch | None:
    """Returns a planner's newest map that is intact, or nothing. In a maze it has a path to each evaluation goal."""
    if config["method"] != "planner":
        return None
    settings = config["settings"]
    for _, checkpoint in manifests(folder.attempts()):
        with suppress(*UNREADABLE):  # a live run may delete it meanwhile
            if checkpoint and checkpoint.arrays["weights"].intact(folder):
                grid = Grid.over(settings["bounds"], settings["spacing"])
                learned = GridMap.of(grid, checkpoint.load(folder, "weights")["map"])
                return learned.sketch(_evaluation_paths(learned, config))
    return None


def _evaluation_paths(learned: GridMap, config: Mapping[str, Any]) -> list[Array]:
    if config["task"] not in MAZES:
        return []  # it has no fixed start and goal
    settings = config["settings"]
    maze = custom_maze(MAZES[config["task"]], MazeSettings(**settings["task"]))
    costs = RouteCosts(settings["unknown_cost"], settings["wall_cost"])
    start, *goals = learned.grid.nearest(np.array([(0, 0), *maze.evaluation_goals])).tolist()
    return [learned.grid.places[learned.routes(goal, costs).path(start)] for goal in goals]


def sketch_to_json(sketch: Sketch) -> dict[str, Any]:
    """Returns the cells as a text of digits for each x, and the paths as lists."""
    cells = ["".join(map(str, column)) for column in sketch.cells.tolist()]
    return {"cells": cells, "paths": [np.rint(path).astype(int).tolist() for path in sketch.paths]}


def sketch_from_json(stored: Mapping[str, Any]) -> Sketch:
    cells = np.array([[Cell(int(digit)) for digit in column] for column in stored["cells"]], np.uint8, ndmin=2)
    return Sketch(cells, [np.array(path, float).reshape(-1, 2) for path in stored["paths"]])
