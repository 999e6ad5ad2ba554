"""Figures as rows of panels. The page takes each panel by itself, so that rows can wrap; files take a whole figure."""

from __future__ import annotations

import base64
import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from echelon.reports.panels import COMMONEST, HEAT, INK, RAREST

_STYLE = {
    "font.size": 8.5,
    "text.parse_math": False,  # a run's name may hold a $
    "text.color": INK,
    "axes.labelcolor": "#5b6573",
    "axes.edgecolor": "#b4bbc6",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.titlesize": 9,
    "axes.titley": 1,
    "grid.color": "#e6e9ee",
    "xtick.color": "#b4bbc6",
    "xtick.labelcolor": "#5b6573",
    "ytick.labelcolor": "#5b6573",
    "ytick.left": False,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",
    "svg.hashsalt": "echelon",
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
}
_UNDATED: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_TITLE, _HEADING, _LINE = 0.4, 0.3, 0.2  # inches above a panel, and for a row's heading and each line of its legend
_DPI, _MOST_PIXELS = 150, 30_000


class Frame(NamedTuple):
    """A panel's size and margins, in inches."""

    width: float
    height: float
    left: float
    bottom: float
    columns: int

    def axes(self, figure: Figure, x: float = 0, y: float = 0) -> Axes:
        width, height = figure.get_size_inches()
        inner = (self.width - self.left - min(self.left, 0.2)) / width, (self.height - self.bottom - 0.05) / height
        return figure.add_axes(((x + self.left) / width, (y + self.bottom) / height, *inner))


CHART, MAP = Frame(3.2, 2.1, 0.62, 0.45, columns=4), Frame(2.1, 1.9, 0.05, 0.05, columns=6)
_WIDE = CHART._replace(width=6.4, height=3)


@dataclass(frozen=True)
class Panel:
    title: str
    draw: Callable[[Axes], None]
    note: str = ""
    frame: Frame = CHART

    def uri(self) -> str:
        figure = Figure((self.frame.width, self.frame.height))
        self.draw(self.frame.axes(figure))
        return "data:image/svg+xml;base64," + base64.b64encode(_saved(figure, "svg")).decode()


@dataclass(frozen=True)
class Row:
    heading: str
    panels: Sequence[Panel]
    colours: Mapping[str, str] = field(default_factory=dict)  # the legend


@dataclass(frozen=True)
class Sheet:
    name: str  # of its files
    rows: Sequence[Row]
    view: str = ""  # "steps" or "time", if the page shows it for that choice only

    def files(self) -> dict[str, bytes]:
        lone = all(len(row.panels) == 1 and row.panels[0].frame == CHART for row in self.rows)
        wide = [replace(row, panels=[replace(row.panels[0], frame=_WIDE)]) for row in self.rows]
        figure = (replace(self, rows=wide) if lone else self)._figure()
        return {f"{self.name}.{kind}": _saved(figure, kind) for kind in ("pdf", "png")}

    def _figure(self) -> Figure:
        width = max(
            6.4, *(min(len(row.panels), row.panels[0].frame.columns) * row.panels[0].frame.width for row in self.rows)
        )
        maps = self.rows[0].panels[0].frame == MAP
        tops = [0.7 * maps + 0.1]
        for row in reversed(self.rows):
            tops.insert(0, tops[0] + _heading_height(row, width) + _panels_height(row))
        figure = Figure((width, tops[0] + 0.1))
        for row, (top, bottom) in zip(self.rows, pairwise(tops), strict=True):
            _draw_row(figure, row, top, bottom)
        if maps:
            bar = Frame(4, 0.65, 0.3, 0.48, columns=1).axes(figure, y=0.05)
            figure.colorbar(
                ScalarMappable(LogNorm(RAREST, COMMONEST), HEAT), bar, orientation="horizontal", format="%g"
            )
            bar.set_xlabel("share of the steps spent in a cell")
        return figure


def _legend_columns(row: Row, width: float) -> int:
    return max(1, int(width / (0.6 + 0.07 * max(map(len, row.colours), default=0))))


def _heading_height(row: Row, width: float) -> float:
    return _HEADING + _LINE * math.ceil(len(row.colours) / _legend_columns(row, width))


def _panels_height(row: Row) -> float:
    frame = row.panels[0].frame
    return math.ceil(len(row.panels) / frame.columns) * (frame.height + _TITLE)


def _draw_row(figure: Figure, row: Row, top: float, bottom: float) -> None:
    inches = figure.dpi_scale_trans
    figure.text(0.12, top - 0.2, row.heading, transform=inches, size=10, weight="bold")
    if row.colours:
        figure.legend(
            [Line2D([], [], color=colour) for colour in row.colours.values()],
            [f" {label}" for label in row.colours],  # matplotlib drops a label that begins with _
            loc="upper left",
            bbox_to_anchor=(0, top - 0.22),
            bbox_transform=inches,
            ncols=_legend_columns(row, figure.get_figwidth()),
        )
    for number, panel in enumerate(row.panels):
        frame, (line, column) = panel.frame, divmod(number, panel.frame.columns)
        x, y = column * frame.width, bottom + _panels_height(row) - (line + 1) * (frame.height + _TITLE)
        panel.draw(frame.axes(figure, x, y))
        title = f"{panel.title}\n{panel.note}".strip()
        size = min(9, 115 * frame.width / max(map(len, title.splitlines())))
        figure.text(
            x + (frame.width + frame.left) / 2, y + frame.height, title, transform=inches, ha="center", size=size
        )


def _saved(figure: Figure, kind: str) -> bytes:
    dpi = min(_DPI, _MOST_PIXELS / figure.get_figheight())
    figure.savefig(buffer := io.BytesIO(), format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return buffer.getvalue()


@contextmanager
def styled() -> Iterator[None]:
    """Figures are drawn within this, and look the same whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
