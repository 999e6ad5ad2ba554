"""Final and best scores of each series, and interquartile means at equal steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median_low

import numpy as np

from echelon.reports import wording
from echelon.reports.records import SLACK
from echelon.reports.series import Arena, Series, grouped, label_order
from echelon.reports.statistics import Estimate, interquartile_mean, standard_error


@dataclass(frozen=True)
class Score:
    series: Series
    final: float | None = None
    final_error: float | None = None
    best: float | None = None
    best_error: float | None = None
    fresh: bool = False  # every seed's best checkpoint was evaluated again, on fresh episodes


def score(series: Series) -> Score:
    if not series.curves:
        return Score(series)
    finals, bests = [curve.mean(series.steps) for curve in series.curves], [curve.best for curve in series.curves]
    fresh = all(curve.fresh_best is not None for curve in series.curves)
    return Score(series, fmean(finals), standard_error(finals), fmean(bests), standard_error(bests), fresh)


@dataclass(frozen=True)
class Aggregate:
    label: str
    estimate: Estimate | None  # None if, on some task, no run is long enough
    scores: list[float]
    runs: int  # with those that are too short to have a score


@dataclass(frozen=True)
class Ranking:
    """The methods that were run on all of some tasks."""

    budgets: Mapping[Arena, float]
    metric: str
    aggregates: list[Aggregate]

    @property
    def title(self) -> str:
        return ", ".join(map(str, self.budgets))

    @property
    def steps(self) -> str:
        words = [wording.steps(budget) for budget in self.budgets.values()]
        return words[0] if len(set(words)) == 1 else ", ".join(words)

    @property
    def limits(self) -> tuple[float, float]:
        scores = [score for aggregate in self.aggregates for score in aggregate.scores]
        low, high = min(scores, default=0), max(scores, default=0)
        pad = (high - low) / 10 or 1
        return (0, 1) if self.metric == "success" else (low - pad, high + pad)


def rankings(series: Sequence[Series]) -> list[Ranking]:
    """Over each set of tasks that some method has, and then for each task. Returns of two tasks are never pooled."""
    arenas = grouped(series, lambda each: each.arena)
    lengths = {arena: [curve.steps[-1] for each in own for curve in each.curves] for arena, own in arenas.items()}
    budgets = {arena: median_low(steps) for arena, steps in lengths.items() if steps}
    in_order = sorted((each for each in series if each.arena in budgets), key=label_order)
    methods = list(grouped(in_order, lambda each: (each.arena.preset, each.label)).values())
    pooled = dict.fromkeys(tuple(each.arena for each in own if each.metric == "success") for own in methods)
    sets = sorted((tasks for tasks in pooled if len(tasks) > 1), key=len, reverse=True)
    found = []
    for tasks in (*sets, *((arena,) for arena in budgets)):
        inside = [[each for each in own if each.arena in tasks] for own in methods]
        aggregates = [_aggregate(own, budgets) for own in inside if len(own) == len(tasks)]
        found.append(Ranking({arena: budgets[arena] for arena in tasks}, arenas[tasks[0]][0].metric, aggregates))
    return found


def _aggregate(series: Sequence[Series], budgets: Mapping[Arena, float]) -> Aggregate:
    strata = [
        [
            curve.mean(budgets[each.arena])
            for curve in each.curves
            if curve.steps[-1] * (1 + SLACK) >= budgets[each.arena]
        ]
        for each in series
    ]
    estimate = interquartile_mean([np.array(scores) for scores in strata]) if all(strata) else None
    scores = [score for stratum in strata for score in stratum] if estimate else []
    return Aggregate(series[0].label, estimate, scores, sum(len(each.runs) for each in series))
