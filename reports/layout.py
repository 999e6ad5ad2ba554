"""Which series go in which figure: the paper's figures as far as they were run, and then all the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from echelon.core.errors import several
from echelon.envs.mazes.maze import MAZES
from echelon.reports import panels, wording
from echelon.reports.figures import MAP, Frame, Panel, Row, Sheet
from echelon.reports.scores import Ranking
from echelon.reports.series import Series, differences, grouped, label_order

Test = Callable[[Series], bool]
_COLOURS = (panels.BLUE, "#e0780a", "#0f9d74", "#cc3d5a", "#8256c4", "#3fb0dd", "#8a6238", "#d97fb8", "#8c9600", "#666")
_MOST_TOGETHER = 8  # lines of different methods in one panel
_CLOCKS: tuple[panels.Clock, ...] = ("steps", "time")


@dataclass(frozen=True)
class Plate:
    """A figure on the page."""

    title: str
    caption: str
    sheets: Sequence[Sheet]


@dataclass(frozen=True)
class _Strip:
    """A row, which is drawn if it has a subject. What goes beside is for comparison."""

    heading: str
    subject: Test
    beside: Test = lambda _: False
    best_by: str = ""  # the setting against which best checkpoints are drawn too


def _usual(*methods: str, but: str = "") -> Test:
    return lambda series: series.method in methods and series.usual(but)


def _unusual(method: str, key: str) -> Test:
    return lambda series: _usual(method, but=key)(series) and not series.usual()


_HIRO = _usual("hiro")
_PAPER = {
    "baselines": (
        "Hierarchical against flat agents",
        "As the paper's Figure 1. There, hierarchy succeeds and flat agents do not.",
        [_Strip("Baselines", _usual("hiro", "hiro-hindsight", "options", "td3"))],
    ),
    "horizons": (
        "Horizons of training and exploration",
        "As the paper's Figure 2. There, c_train matters only as more than 1, and c_expl = 1 still progresses.",
        [_Strip(f"hiro by {key}", _unusual("hiro", key), _HIRO, key) for key in ("c_train", "c_expl")],
    ),
    "shadow": (
        "A flat agent on a hierarchy's experience",
        "As the paper's Figure 3. There, the shadow agent matches HIRO except on AntMaze, and c_rew = 3 is best.",
        [_Strip("shadow", lambda series: _usual("shadow")(series) and series.main, _HIRO)],
    ),
    "exploration": (
        "Exploring like a hierarchy, without one",
        "As the paper's Figure 4. There, both methods mostly match HIRO, and c_switch above 1 is better.",
        [_Strip(method, _usual(method), _HIRO) for method in ("explore-exploit", "switching-ensemble")],
    ),
    "modularity": (
        "Separate against shared networks",
        "As the paper's Figure 7. There, separate networks are better.",
        [
            _Strip(method, _unusual(method, "shared_network"))
            for method in ("hiro", "explore-exploit", "switching-ensemble")
        ],
    ),
}


def curve_plates(series: Sequence[Series]) -> Iterator[Plate]:
    series = [each for each in series if not each.agent.startswith("overseen-")]  # Table 1 has these
    mazes, left = [each for each in series if each.arena.task in MAZES], series
    for name, (title, caption, strips) in _PAPER.items():
        chosen = [(strip, members) for strip in strips if (members := _members(strip, mazes))]
        left = [each for each in left if not any(each.runs is shown.runs for _, members in chosen for shown in members)]
        sheets = _curve_sheets(name, [(strip.heading, members) for strip, members in chosen])
        if best := [row for strip, members in chosen if strip.best_by for row in _best_rows(strip, members)]:
            sheets.append(Sheet(f"{name}-best", best))
        if chosen:
            yield Plate(title, caption, sheets)
    if left:
        methods = list(grouped(sorted(left, key=label_order), _family).items())
        few = len({each.label for each in left}) <= _MOST_TOGETHER
        rows = [(", ".join(dict(methods)), left)] if few else methods
        yield Plate("Other runs" * (len(left) < len(series)), "", _curve_sheets("curves", rows))


def _family(series: Series) -> str:
    return series.configuration if series.method == "language" else series.method


def _members(strip: _Strip, series: Sequence[Series]) -> list[Series]:
    """The subjects, with what goes beside them on each task, or for want of that, their twins."""
    members = []
    for own in grouped(series, lambda each: each.arena).values():
        if subjects := list(filter(strip.subject, own)):
            company = [each for each in own if strip.beside(each)] or [
                each for each in own if any(_twin(each, subject) for subject in subjects)
            ]
            members += [each for each in own if each in subjects or each in company]
    return members


def _twin(series: Series, subject: Series) -> bool:
    """The separate networks that go with a shared one, or the other agent of a subject's runs."""
    if subject.settings.get("shared_network") and series.method == subject.method:
        return differences(series.settings, subject.settings) == {"shared_network"}
    return series.runs is subject.runs


def _legends(series: Sequence[Series]) -> Iterator[tuple[dict[str, str], list[list[Series]]]]:
    """Colours by label, and the series by task, for as many rows as the colours need. HIRO is always blue."""
    labels = list(dict.fromkeys(each.label for each in sorted(series, key=label_order)))
    labels.sort(key=lambda label: label != "hiro")
    for start in range(0, len(labels), len(_COLOURS)):
        colours = dict(zip(labels[start:], _COLOURS, strict=False))
        shown = [each for each in series if each.label in colours]
        yield colours, list(grouped(shown, lambda each: each.arena).values())


def _curve_sheets(name: str, strips: Sequence[tuple[str, Sequence[Series]]]) -> list[Sheet]:
    def rows(clock: panels.Clock) -> Iterator[Row]:
        for heading, members in strips:
            for colours, tasks in _legends(members):
                draw = partial(panels.curves, colours=colours, clock=clock)
                yield Row(heading, [_panel(own, partial(draw, series=own)) for own in tasks], colours)

    return [Sheet(f"{name}-{clock}", list(rows(clock)), clock) for clock in _CLOCKS]


def _best_rows(strip: _Strip, members: Sequence[Series]) -> Iterator[Row]:
    stale = any(curve.fresh_best is None for each in members for curve in each.curves)
    heading = f"{strip.heading}, best checkpoint: " + ("hollow if not re-evaluated" if stale else "on fresh episodes")
    for colours, tasks in _legends(members):
        ordered = [sorted(own, key=lambda each: each.settings.get(strip.best_by, 0)) for own in tasks]
        draw = partial(panels.best, colours=colours, key=strip.best_by)
        yield Row(heading, [_panel(own, partial(draw, series=own)) for own in ordered], colours)


def _panel(series: Sequence[Series], draw: Callable[..., None]) -> Panel:
    evaluated = [len(each.curves) for each in series]
    lacking = sum(not run.complete for run in {run for each in series for run in each.runs})
    note = wording.span(evaluated, "seed") + f", {several(lacking, 'run')} unfinished" * bool(lacking)
    return Panel(str(series[0].arena), draw, note)


def map_sheet(series: Sequence[Series]) -> Sheet | None:
    rows = []
    for arena, own in grouped(series, lambda each: each.arena).items():
        maps = []
        for each in own:
            if grids := [grid for grid, _ in each.grids]:
                steps, cells = fmean(grid[:, 2].sum() for grid in grids), fmean(map(len, grids))
                note = f"{len(grids)} × {wording.steps(steps)} steps, {cells:,.0f} cells"
                maps.append(Panel(each.label, partial(panels.visits, series=each), note, MAP))
        rows += [Row(str(arena), maps)] * bool(maps)
    return Sheet("exploration-maps", rows) if rows else None


def ranking_sheet(rankings: Sequence[Ranking]) -> Sheet:
    left = 1.4 + 0.065 * max(len(each.label) for ranking in rankings for each in ranking.aggregates)
    rows = []
    for ranking in rankings:
        frame = Frame(left + 4, 0.55 + 0.2 * len(ranking.aggregates), left, 0.45, columns=1)
        drawn = any(each.estimate and each.estimate.low is not None for each in ranking.aggregates)
        title = f"at {ranking.steps} steps, {'with 95% bootstrap' if drawn else 'with too few seeds for'} intervals"
        rows.append(Row(ranking.title, [Panel(title, partial(panels.intervals, ranking=ranking), frame=frame)]))
    return Sheet("interquartile-means", rows)
