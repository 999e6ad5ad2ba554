"""The colours and the matplotlib style that all figures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style

INK = "#1d2430"
BLUE = "#1f5fa8"
LINE_COLOURS = (BLUE, "#e0780a", "#0f9d74", "#cc3d5a", "#8256c4", "#3fb0dd", "#8a6238", "#d97fb8", "#8c9600", "#666")
HEAT_COLOURMAP = "magma_r"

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


@contextmanager
def styled() -> Iterator[None]:
    """Makes the figures that are drawn within it look the same, whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
