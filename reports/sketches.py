"""A planner's map as a picture, for videos and reports."""

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from echelon.core.arrays import Array
from echelon.envs.footage import GOAL, SUBGOAL
from echelon.policies.grid import Cell, Sketch

_CELL_COLOURS = {Cell.UNKNOWN: "#eceef1", Cell.WALL: "#59616d", Cell.VISITED: "#f3dfc1"}
_ROBOT = "#42260c"
_GAP = 12  # pixels between a task's picture and the map
_MARK_RADIUS = 5


def cell_pixels(sketch: Sketch) -> Array:
    """Returns the cells' colours [y, x, 3], from the top row down."""
    palette = np.array([ImageColor.getrgb(_CELL_COLOURS[cell]) for cell in Cell], np.uint8)
    return palette[sketch.cells.T[::-1]]


def with_sketch(picture: Image.Image, sketch: Sketch) -> Image.Image:
    """Returns a task's picture with the map on its right, in a square of the same height."""
    columns, rows = sketch.cells.shape
    scale = picture.height / max(columns, rows)
    size = max(1, round(scale * columns)), max(1, round(scale * rows))
    panel = Image.fromarray(cell_pixels(sketch)).resize(size, Image.Resampling.NEAREST)
    pen = ImageDraw.Draw(panel)
    for path in sketch.paths:
        points = [(scale * (x + 0.5), scale * (rows - y - 0.5)) for x, y in path.tolist()]
        pen.line(points, SUBGOAL, 3)
        pen.circle(points[-1], _MARK_RADIUS, GOAL)
        pen.circle(points[0], _MARK_RADIUS, _ROBOT)
    both = Image.new("RGB", (picture.width + _GAP + panel.width, picture.height), "white")
    both.paste(picture)
    both.paste(panel, (picture.width + _GAP, (picture.height - panel.height) // 2))
    return both
