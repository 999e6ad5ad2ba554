"""Drawing one panel: curves, best checkpoints, interquartile means, or visits over a maze."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import LogNorm
from matplotlib.patches import Circle, Rectangle
from matplotlib.ticker import MaxNLocator

from echelon.envs.mazes.drawn import customised
from echelon.envs.mazes.maze import MAZES, Maze
from echelon.envs.mazes.settings import MazeSettings
from echelon.reports import wording
from echelon.reports.scores import Ranking, score
from echelon.reports.series import Arena, Series
from echelon.reports.statistics import Array, band

Clock = Literal["steps", "time"]
INK, BLUE = "#1d2430", "#1f5fa8"
HEAT, RAREST, COMMONEST = "magma_r", 1e-5, 1e-1  # shares of the steps, in a cell
_MOST_CELLS = 300  # along a side of a map


def curves(axes: Axes, series: Sequence[Series], colours: Mapping[str, str], clock: Clock) -> None:
    longest = max((curve.seconds[-1] for each in series for curve in each.curves), default=0)
    unit, seconds = ("hours", 3600) if longest > 3 * 3600 else ("minutes", 60) if longest > 180 else ("seconds", 1)
    for each in series:
        if not each.curves:
            continue
        x, mean, error, seeds = band(
            [(curve.steps if clock == "steps" else curve.seconds / seconds, curve.values) for curve in each.curves]
        )
        colour, whole = colours[each.label], seeds == len(each.curves)
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.16, linewidth=0)
        axes.plot(x[whole], mean[whole], color=colour, marker="o" if whole.sum() == 1 else "")
        if not whole.all():
            axes.plot(x, mean, color=colour, linewidth=1.1, linestyle=(0, (1.2, 1.4)))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    if clock == "steps":
        axes.xaxis.set_major_formatter(lambda value, _: wording.steps(value))
    axes.set_xlabel("environment steps" if clock == "steps" else f"wall time, {unit}")
    _score_axis(axes, series, series[0].metric)


def best(axes: Axes, series: Sequence[Series], colours: Mapping[str, str], key: str) -> None:
    for place, each in enumerate(series):
        if (result := score(each)).best is None:
            continue
        colour = colours[each.label]
        axes.bar(place, result.best, 0.62, color=(colour, 0.55 * result.fresh), edgecolor=colour)
        error = result.best_error or 0
        axes.plot([place, place], [result.best - error, result.best + error], color=INK)
        spread = np.linspace(-0.25, 0.25, len(each.curves) + 2)[1:-1]
        axes.plot(place + spread, [curve.best for curve in each.curves], ".", color=INK, markersize=3)
    axes.set_xticks(range(len(series)), [f"{each.settings.get(key)}" for each in series])
    axes.set(xlabel=key, xlim=(-0.6, len(series) - 0.4))
    _score_axis(axes, series, "success, best checkpoint")


def _score_axis(axes: Axes, series: Sequence[Series], label: str) -> None:
    axes.set_ylabel(label)
    if series[0].metric == "success":
        axes.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
    else:
        axes.yaxis.set_major_locator(MaxNLocator(4))
    if not any(each.curves for each in series):
        axes.text(0.5, 0.6, "no evaluation yet", transform=axes.transAxes, ha="center", color="grey")
        axes.set_xticks([])


def intervals(axes: Axes, ranking: Ranking) -> None:
    for place, aggregate in enumerate(ranking.aggregates):
        if aggregate.estimate:
            value, low, high = aggregate.estimate
            if low is not None and high is not None:
                axes.plot([low, high], [place, place], color=BLUE, alpha=0.35, linewidth=7, solid_capstyle="butt")
            axes.plot(value, place, "o", color=BLUE, markersize=4, clip_on=False)
    labels = [f"{each.label} ({len(each.scores)} of {each.runs} runs)" for each in ranking.aggregates]
    axes.set_yticks(range(len(labels)), labels)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    axes.set(
        xlim=ranking.limits, ylim=(len(labels) - 0.4, -0.6), xlabel=f"interquartile mean of final {ranking.metric}"
    )


def visits(axes: Axes, series: Series) -> None:
    """The share of the steps in each cell, as a mean over the seeds."""
    grids = series.grids
    side = grids[0][1]
    places = np.concatenate([(grid[:, :2] + 0.5) * cell for grid, cell in grids])
    shares = np.concatenate([grid[:, 2] / grid[:, 2].sum() / len(grids) for grid, _ in grids])
    maze = _maze(series.arena)
    low, high = _draw_maze(axes, maze) if maze else (places.min(axis=0) - side, places.max(axis=0))
    cell = max(side, (high - low).max() / _MOST_CELLS)
    x, y = (cell * np.arange(a // cell, b // cell + 2) for a, b in zip(low, high, strict=True))
    heat = np.histogram2d(places[:, 0], places[:, 1], bins=(x, y), weights=shares)[0].T
    extent, norm = (x[0], x[-1], y[0], y[-1]), LogNorm(RAREST, COMMONEST)
    axes.imshow(np.ma.masked_equal(heat, 0), HEAT, norm, origin="lower", extent=extent, interpolation="none")
    if maze:
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_axis_off()


def _maze(arena: Arena) -> Maze | None:
    with suppress(KeyError, ValueError):
        return customised(MAZES[arena.task], MazeSettings(**dict(arena.settings)))
    return None


def _draw_maze(axes: Axes, maze: Maze) -> tuple[Array, Array]:
    """Gives the corners of what is worth showing: the open cells, and a rim of wall."""
    walls = [Rectangle(centre - half, *(2 * half)) for centre, half in maze.walls()]  # type: ignore[arg-type]
    axes.add_collection(PatchCollection(walls, color="#c9ced6", linewidth=0.4, zorder=2), autolim=False)
    outline: dict[str, Any] = {"fill": False, "linewidth": 1.1, "zorder": 3}
    for x, y in maze.cells("B"):
        corner = (maze.cell * (x - 0.5), maze.cell * (y - 0.5))
        axes.add_artist(Rectangle(corner, maze.cell, maze.cell, edgecolor="#3fb0dd", linestyle="--", **outline))
    axes.add_artist(Circle(maze.evaluation_goal, maze.success_distance, edgecolor="#00875a", **outline))
    axes.plot(*maze.evaluation_goal, "*", color="#00875a", markersize=11, markeredgecolor="white", zorder=4)
    axes.plot(0, 0, "o", color="white", markersize=6, markeredgecolor=INK, zorder=4)
    centres = maze.cell * np.array(list(maze.cells(".SGB")), float)
    return centres.min(axis=0) - 0.65 * maze.cell, centres.max(axis=0) + 0.65 * maze.cell
