"""Figures as rows of panels. The page takes each panel by itself, so that rows can wrap; files take a whole figure.

All lengths are in inches.
"""

import base64
import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.lines import Line2D

_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_DPI = 150
_MOST_PIXELS = 30_000  # along a PNG's height
_LEAST_WIDTH = 6.4
_MARGIN = 0.1  # above and below a figure
_PANEL_TOP_MARGIN = 0.05
_PANEL_RIGHT_MARGIN = 0.2  # at most
_TITLE_HEIGHT = 0.4  # above a panel
_HEADING_HEIGHT = 0.3  # above a row
_LEGEND_LINE_HEIGHT = 0.2
_LEGEND_KEY_WIDTH = 0.6
_LEGEND_LETTER_WIDTH = 0.07
_TITLE_POINTS = 9  # at most
_LETTERS_PER_INCH = 115  # of a font of one point
_COLOUR_BAR_HEIGHT = 0.7


class Frame(NamedTuple):
    """A panel's size, its left and bottom margins, and how many such panels a file has side by side."""

    width: float
    height: float
    left: float
    bottom: float
    columns: int

    def axes(self, canvas: Canvas, x: float = 0, y: float = 0) -> Axes:
        """Adds the axes of a panel whose lower left corner is at (x, y)."""
        width, height = canvas.get_size_inches()
        inner_width = self.width - self.left - min(self.left, _PANEL_RIGHT_MARGIN)
        inner_height = self.height - self.bottom - _PANEL_TOP_MARGIN
        corner = (x + self.left) / width, (y + self.bottom) / height
        return canvas.add_axes((*corner, inner_width / width, inner_height / height))


CHART = Frame(width=3.2, height=2.1, left=0.62, bottom=0.45, columns=4)
_WIDE_CHART = CHART._replace(width=_LEAST_WIDTH, height=3)
_COLOUR_BAR = Frame(width=4, height=0.65, left=0.3, bottom=0.48, columns=1)


@dataclass(frozen=True)
class Panel:
    """One pair of axes, and the function that draws on them."""

    title: str
    draw: Callable[[Axes], None]
    note: str = ""
    frame: Frame = CHART

    def uri(self) -> str:
        """Returns the panel as an SVG image in a data URI."""
        canvas = Canvas((self.frame.width, self.frame.height))
        self.draw(self.frame.axes(canvas))
        return "data:image/svg+xml;base64," + base64.b64encode(_encode(canvas, "svg")).decode()


@dataclass(frozen=True)
class Row:
    """Panels of one size, under one heading and one legend."""

    heading: str
    panels: Sequence[Panel]
    colours: Mapping[str, str] = field(default_factory=dict)  # the legend, by label

    @property
    def frame(self) -> Frame:
        return self.panels[0].frame


@dataclass(frozen=True)
class Figure:
    """Rows of panels, which are written together as one PDF and one PNG."""

    name: str  # of its files
    rows: Sequence[Row]
    x_axis: str = ""  # "steps" or "time", if the page shows it for that choice only
    draw_colour_bar: Callable[[Axes], None] | None = None

    def files(self) -> dict[str, bytes]:
        rows = self.rows
        if all(len(row.panels) == 1 and row.frame == CHART for row in rows):
            rows = [replace(row, panels=[replace(row.panels[0], frame=_WIDE_CHART)]) for row in rows]
        canvas = self._draw(rows)
        return {f"{self.name}.{kind}": _encode(canvas, kind) for kind in ("pdf", "png")}

    def _draw(self, rows: Sequence[Row]) -> Canvas:
        width = max(_LEAST_WIDTH, *map(_panels_width, rows))
        edges = [_COLOUR_BAR_HEIGHT + _MARGIN if self.draw_colour_bar else _MARGIN]  # of the rows, from the top
        for row in reversed(rows):
            edges.insert(0, edges[0] + _heading_height(row, width) + _panels_height(row))
        canvas = Canvas((width, edges[0] + _MARGIN))
        for row, (top, bottom) in zip(rows, pairwise(edges), strict=True):
            _draw_heading(canvas, row, top)
            _draw_panels(canvas, row, bottom)
        if self.draw_colour_bar:
            self.draw_colour_bar(_COLOUR_BAR.axes(canvas, y=_MARGIN / 2))
        return canvas


@dataclass(frozen=True)
class FigureGroup:
    """Figures under one title and caption. Either may be empty."""

    figures: Sequence[Figure]
    title: str = ""
    caption: str = ""


@dataclass(frozen=True)
class Section:
    """A part of the page that shows figures."""

    name: str  # in the page's URL
    heading: str
    groups: Sequence[FigureGroup]
    link: str = ""  # in the navigation bar, if that is not the heading
    template: str = "figures.html"  # in reports/templates, for a section that has more than a heading and figures

    @property
    def figures(self) -> list[Figure]:
        return [figure for group in self.groups for figure in group.figures]


def _legend_columns(row: Row, width: float) -> int:
    longest_label = max(map(len, row.colours), default=0)
    return max(1, int(width / (_LEGEND_KEY_WIDTH + _LEGEND_LETTER_WIDTH * longest_label)))


def _heading_height(row: Row, width: float) -> float:
    legend_lines = math.ceil(len(row.colours) / _legend_columns(row, width))
    return _HEADING_HEIGHT + _LEGEND_LINE_HEIGHT * legend_lines


def _panels_width(row: Row) -> float:
    return min(len(row.panels), row.frame.columns) * row.frame.width


def _panels_height(row: Row) -> float:
    lines = math.ceil(len(row.panels) / row.frame.columns)
    return lines * (row.frame.height + _TITLE_HEIGHT)


def _draw_heading(canvas: Canvas, row: Row, top: float) -> None:
    inches = canvas.dpi_scale_trans
    canvas.text(0.12, top - 0.2, row.heading, transform=inches, size=10, weight="bold")
    if row.colours:
        canvas.legend(
            [Line2D([], [], color=colour) for colour in row.colours.values()],
            [f" {label}" for label in row.colours],  # matplotlib drops a label that begins with _
            loc="upper left",
            bbox_to_anchor=(0, top - 0.22),
            bbox_transform=inches,
            ncols=_legend_columns(row, canvas.get_figwidth()),
        )


def _draw_panels(canvas: Canvas, row: Row, bottom: float) -> None:
    frame = row.frame
    for number, panel in enumerate(row.panels):
        line, column = divmod(number, frame.columns)
        x = column * frame.width
        y = bottom + _panels_height(row) - (line + 1) * (frame.height + _TITLE_HEIGHT)
        panel.draw(frame.axes(canvas, x, y))
        title = f"{panel.title}\n{panel.note}".strip()
        points = min(_TITLE_POINTS, _LETTERS_PER_INCH * frame.width / max(map(len, title.splitlines())))
        middle = x + (frame.width + frame.left) / 2
        canvas.text(middle, y + frame.height, title, transform=canvas.dpi_scale_trans, ha="center", size=points)


def _encode(canvas: Canvas, kind: str) -> bytes:
    dpi = min(_DPI, _MOST_PIXELS / canvas.get_figheight())
    buffer = io.BytesIO()
    canvas.savefig(buffer, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return buffer.getvalue()
