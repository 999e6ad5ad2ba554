"""Learning curves and best checkpoints: the paper's figures as far as they were run, and then all other runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from echelon.core.errors import several
from echelon.envs.mazes.maze import MAZES
from echelon.reports import wording
from echelon.reports.figures.figure import Figure, FigureGroup, Panel, Row, Section
from echelon.reports.figures.paper import PAPER_FIGURES, FigureSpec, RowSpec
from echelon.reports.figures.style import INK, LINE_COLOURS
from echelon.reports.findings import Findings
from echelon.reports.scores import score
from echelon.reports.series import Series, by_task, grouped, label_order
from echelon.reports.statistics import band

XAxis = Literal["steps", "time"]
Colours = Mapping[str, str]  # by label
_X_AXES: tuple[XAxis, ...] = ("steps", "time")
_MOST_TOGETHER = 8  # lines of different methods in one panel
_DOTTED = (0, (1.2, 1.4))


def section(findings: Findings) -> Section | None:
    series = [each for each in findings.series if each.naming.has_curve(each.agent)]
    on_mazes = [each for each in series if each.task.name in MAZES]
    groups = []
    drawn_runs = set()
    for spec in PAPER_FIGURES:
        selections = [(row, row.select(on_mazes)) for row in spec.rows]
        rows = [(row, selected) for row, selected in selections if selected]
        if rows:
            groups.append(_paper_group(spec, rows))
        for _, selected in rows:
            drawn_runs |= {run for each in selected for run in each.runs}
    others = [each for each in series if drawn_runs.isdisjoint(each.runs)]
    if others:
        groups.append(FigureGroup(_other_figures(others), "Other runs" if groups else ""))
    return Section("curves", "Learning curves", groups, link="Curves", template="curves.html") if groups else None


def _paper_group(spec: FigureSpec, rows: Sequence[tuple[RowSpec, list[Series]]]) -> FigureGroup:
    figures = _curve_figures(spec.name, {row.heading: series for row, series in rows})
    best_rows: list[Row] = []
    for row, series in rows:
        if row.best_by:
            best_rows += _best_rows(row, series)
    if best_rows:
        figures.append(Figure(f"{spec.name}-best", best_rows))
    return FigureGroup(figures, spec.title, spec.caption)


def _other_figures(series: Sequence[Series]) -> list[Figure]:
    """Returns one row for all the series if they are few, or else a row for each method."""

    def heading(series: Series) -> str:
        return series.configuration if series.naming.row_per_configuration else series.method

    rows = grouped(sorted(series, key=label_order), heading)
    if len({each.label for each in series}) <= _MOST_TOGETHER:
        return _curve_figures("curves", {", ".join(rows): series})
    return _curve_figures("curves", rows)


def _curve_figures(name: str, by_heading: Mapping[str, Sequence[Series]]) -> list[Figure]:
    """Returns the same curves against steps and against time."""
    figures = []
    for x_axis in _X_AXES:
        rows: list[Row] = []
        for heading, series in by_heading.items():
            rows += _rows(heading, series, partial(_draw_curves, x_axis=x_axis))
        figures.append(Figure(f"{name}-{x_axis}", rows, x_axis))
    return figures


def _best_rows(row: RowSpec, series: Sequence[Series]) -> Iterator[Row]:
    remark = "on fresh episodes" if all(each.reevaluated for each in series) else "hollow if not re-evaluated"
    return _rows(f"{row.heading}, best checkpoint: {remark}", series, partial(_draw_best, key=row.best_by))


def _rows(heading: str, series: Sequence[Series], draw: Callable[..., None]) -> Iterator[Row]:
    """Yields a row with a panel for each task, or several rows if there are more labels than colours."""
    labels = list(dict.fromkeys(each.label for each in sorted(series, key=label_order)))
    labels.sort(key=lambda label: label != "hiro")  # so that HIRO is always blue
    for start in range(0, len(labels), len(LINE_COLOURS)):
        colours = dict(zip(labels[start:], LINE_COLOURS, strict=False))
        panels = [
            Panel(str(task), partial(draw, series=on_task, colours=colours), _seeds_note(on_task))
            for task, on_task in by_task(each for each in series if each.label in colours).items()
        ]
        yield Row(heading, panels, colours)


def _seeds_note(series: Sequence[Series]) -> str:
    seeds = wording.span([len(each.curves) for each in series], "seed")
    unfinished = {run for each in series for run in each.runs if not run.complete}
    return f"{seeds}, {several(len(unfinished), 'run')} unfinished" if unfinished else seeds


def _draw_curves(axes: Axes, series: Sequence[Series], colours: Colours, x_axis: XAxis) -> None:
    """Draws each series's mean and standard error. A line is dotted where not every seed spans it."""
    unit, unit_seconds = _time_unit(series)
    for each in series:
        if not each.curves:
            continue
        points = [
            (curve.steps if x_axis == "steps" else curve.seconds / unit_seconds, curve.values) for curve in each.curves
        ]
        x, mean, error, seeds = band(points)
        colour = colours[each.label]
        all_seeds = seeds == len(each.curves)
        axes.fill_between(x, mean - error, mean + error, color=colour, alpha=0.16, linewidth=0)
        axes.plot(x[all_seeds], mean[all_seeds], color=colour, marker="o" if all_seeds.sum() == 1 else "")
        if not all_seeds.all():
            axes.plot(x, mean, color=colour, linewidth=1.1, linestyle=_DOTTED)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    if x_axis == "steps":
        axes.xaxis.set_major_formatter(lambda value, _: wording.steps(value))
    axes.set_xlabel("environment steps" if x_axis == "steps" else f"wall time, {unit}")
    _draw_score_axis(axes, series, series[0].metric)


def _time_unit(series: Sequence[Series]) -> tuple[str, int]:
    """Returns the name and the seconds of the largest unit of which the longest run took more than three."""
    longest = max((curve.seconds[-1] for each in series for curve in each.curves), default=0)
    for name, seconds in (("hours", 3600), ("minutes", 60)):
        if longest > 3 * seconds:
            return name, seconds
    return "seconds", 1


def _draw_best(axes: Axes, series: Sequence[Series], colours: Colours, key: str) -> None:
    """Draws a bar for the best checkpoints at each value of a setting, with a dot for each seed."""
    series = sorted(series, key=lambda each: each.settings.get(key, 0))
    for x, each in enumerate(series):
        result = score(each)
        if result.best is None:
            continue
        colour = colours[each.label]
        opacity = 0.55 if result.reevaluated else 0.0
        axes.bar(x, result.best, width=0.62, color=(colour, opacity), edgecolor=colour)
        error = result.best_error or 0
        axes.plot([x, x], [result.best - error, result.best + error], color=INK)
        offsets = np.linspace(-0.25, 0.25, len(each.curves) + 2)[1:-1]
        axes.plot(x + offsets, [curve.best for curve in each.curves], ".", color=INK, markersize=3)
    axes.set_xticks(range(len(series)), [f"{each.settings.get(key)}" for each in series])
    axes.set(xlabel=key, xlim=(-0.6, len(series) - 0.4))
    _draw_score_axis(axes, series, "success, best checkpoint")


def _draw_score_axis(axes: Axes, series: Sequence[Series], label: str) -> None:
    axes.set_ylabel(label)
    if series[0].metric == "success":
        axes.set(ylim=(-0.03, 1.03), yticks=[0, 0.5, 1])
    else:
        axes.yaxis.set_major_locator(MaxNLocator(4))
    if not any(each.curves for each in series):
        axes.text(0.5, 0.6, "no evaluation yet", transform=axes.transAxes, ha="center", color="grey")
        axes.set_xticks([])
