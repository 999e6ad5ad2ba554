"""The figures of Nachum et al. (2019): which series go in each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from echelon.reports.naming import differences
from echelon.reports.series import Series, by_task

Filter = Callable[[Series], bool]


@dataclass(frozen=True)
class RowSpec:
    """The series of one row of learning curves. A task gets a panel if it has a subject."""

    heading: str
    is_subject: Filter
    is_baseline: Filter = lambda _: False
    best_by: str = ""  # the setting against which best checkpoints are drawn too

    def select(self, series: Sequence[Series]) -> list[Series]:
        """Returns the subjects with their baselines, or on a task that has no baseline, with their counterparts."""
        selected = []
        for on_task in by_task(series).values():
            subjects = [each for each in on_task if self.is_subject(each)]
            if not subjects:
                continue
            baselines = [each for each in on_task if self.is_baseline(each)]
            if not baselines:
                baselines = [each for each in on_task if any(_is_counterpart(each, subject) for subject in subjects)]
            selected += [each for each in on_task if each in subjects or each in baselines]
        return selected


@dataclass(frozen=True)
class FigureSpec:
    """A figure of learning curves, which is drawn if some row has a subject."""

    name: str  # of its files
    title: str
    caption: str
    rows: Sequence[RowSpec]


def _is_counterpart(series: Series, subject: Series) -> bool:
    """Returns whether a series is the subject with separate networks for its shared one, or its runs' other agent."""
    if subject.settings.get("shared_network") and series.method == subject.method:
        return differences(series.settings, subject.settings) == {"shared_network"}
    return series.runs is subject.runs


def _usual(*methods: str) -> Filter:
    return lambda series: series.method in methods and series.is_usual()


def _ablation(method: str, key: str) -> Filter:
    return lambda series: series.method == method and series.is_usual(but=key) and not series.is_usual()


def _is_shadow_agent(series: Series) -> bool:
    return series.method == "shadow" and series.is_main and series.is_usual()


_HIRO = _usual("hiro")
_SWITCHING = ("explore-exploit", "switching-ensemble")
PAPER_FIGURES = (
    FigureSpec(
        "baselines",
        "Hierarchical against flat agents",
        "As the paper's Figure 1. There, hierarchy succeeds and flat agents do not.",
        [RowSpec("Baselines", _usual("hiro", "hiro-hindsight", "options", "td3"))],
    ),
    FigureSpec(
        "horizons",
        "Horizons of training and exploration",
        "As the paper's Figure 2. There, c_train matters only as more than 1, and c_expl = 1 still progresses.",
        [RowSpec(f"hiro by {key}", _ablation("hiro", key), _HIRO, best_by=key) for key in ("c_train", "c_expl")],
    ),
    FigureSpec(
        "shadow",
        "A flat agent on a hierarchy's experience",
        "As the paper's Figure 3. There, the shadow agent matches HIRO except on AntMaze, and c_rew = 3 is best.",
        [RowSpec("shadow", _is_shadow_agent, _HIRO)],
    ),
    FigureSpec(
        "exploration",
        "Exploring like a hierarchy, without one",
        "As the paper's Figure 4. There, both methods mostly match HIRO, and c_switch above 1 is better.",
        [RowSpec(method, _usual(method), _HIRO) for method in _SWITCHING],
    ),
    FigureSpec(
        "modularity",
        "Separate against shared networks",
        "As the paper's Figure 7. There, separate networks are better.",
        [RowSpec(method, _ablation(method, "shared_network")) for method in ("hiro", *_SWITCHING)],
    ),
)
