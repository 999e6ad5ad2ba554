"""Comparing two series, and when a comparison may decide anything."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from echelon.reports import wording
from echelon.reports.records import SLACK
from echelon.reports.series import USUAL, Curve, Series, differences, grouped
from echelon.reports.statistics import FEWEST_SEEDS, Estimate, sum_of_means

MARGIN = 0.1  # a difference in success that is too small to matter
LEAST_SPREAD = 0.05  # a few seeds that agree exactly do not show that all seeds would
# The paper gives its switching methods half as many updates, so under that preset this is part of the method.
_PAPER_RATIOS = {"flat.steps_per_update", "low.steps_per_update"}


@dataclass(frozen=True)
class Side:
    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    agent: str | None = None

    def __str__(self) -> str:
        words = " ".join([self.method, *(wording.setting(*each) for each in self.settings.items())])
        return words + f": {self.agent} agent" * bool(self.agent)

    def holds(self, series: Series) -> bool:
        wanted = {**USUAL, **self.settings}
        return (
            series.method == self.method
            and series.metric == "success"
            and (series.agent == self.agent if self.agent else series.main)
            and all(series.settings.get(key, USUAL.get(key)) == value for key, value in wanted.items())
        )


@dataclass(frozen=True)
class Contrast:
    """The effect is `one` minus `other`. With `parity` the claim is that `one` is no worse, not that it is better."""

    one: Side
    other: Side
    parity: bool = False

    def __str__(self) -> str:
        return f"{self.one} against {self.other}"

    def candidates(self, series: Sequence[Series]) -> Iterator[tuple[Series, Series, set[str]]]:
        """Pairs on one task, each with the settings in which it differs but should not."""
        for one, other in product(filter(self.one.holds, series), list(filter(self.other.holds, series))):
            if one.arena != other.arena:
                continue
            stray = differences(one.settings, other.settings) - {*self.one.settings, *self.other.settings}
            if one.method != other.method:
                stray &= one.settings.keys() & other.settings.keys()
                stray -= _PAPER_RATIOS if one.arena.preset == "paper" else set()
            yield one, other, stray


@dataclass(frozen=True)
class Comparison:
    contrast: Contrast
    one: Series
    other: Series

    @property
    def steps(self) -> float:
        return min(self.one.steps, self.other.steps)

    @property
    def curves(self) -> list[Curve]:
        return [*self.one.curves, *self.other.curves]

    @property
    def longest(self) -> float:
        return max((curve.steps[-1] for curve in self.curves), default=0)

    @property
    def equally_long(self) -> bool:
        return self.longest <= self.steps * (1 + SLACK)

    @property
    def fresh(self) -> bool:
        """Every best checkpoint was evaluated again. A highest score is lucky."""
        return all(curve.fresh_best is not None for curve in self.curves)

    @cached_property
    def effect(self) -> Estimate | None:
        return mean_effect([self]) if self.steps else None

    @property
    def curve_effect(self) -> Estimate | None:
        """On the mean of the whole curve, which shows who learned sooner."""
        return mean_effect([self], _whole_curve) if self.steps else None

    @property
    def best_effect(self) -> Estimate | None:
        """With early stopping, as in the paper's Figure 2. A longer run would have more checkpoints to choose from."""
        fair = self.steps and self.fresh and self.equally_long
        return mean_effect([self], lambda curve, _: curve.best) if fair else None

    @cached_property
    def obstacle(self) -> str | None:
        """Why this comparison decides nothing, whatever its interval."""
        if unfinished := [run for run in {*self.one.runs, *self.other.runs} if not run.complete]:
            states = sorted(grouped(unfinished, lambda run: run.state).items())
            return "unfinished runs: " + ", ".join(f"{len(some)} {state}" for state, some in states)
        if min(len(self.one.curves), len(self.other.curves)) < FEWEST_SEEDS:
            return f"fewer than {FEWEST_SEEDS} seeds"
        # Where runs were stopped may depend on how they were doing, so the shortest is no fair place to judge.
        if not self.equally_long:
            return f"unequal lengths, {wording.steps(self.steps)} to {wording.steps(self.longest)}"
        if max(np.mean([curve.mean(self.steps) for curve in side.curves]) for side in (self.one, self.other)) < MARGIN:
            return "neither side has learned the task"
        return None

    @property
    def finding(self) -> tuple[str, str]:
        return ("undecided", self.obstacle) if self.obstacle else judge([self], self.contrast.parity)


def _whole_curve(curve: Curve, until: float) -> float:
    return curve.mean(until, share=1)


def mean_effect(comparisons: Sequence[Comparison], score: Callable[[Curve, float], float] = Curve.mean) -> Estimate:
    """A series that is in several comparisons is one sample, so its seeds count once."""
    terms = [
        (series, sign / len(comparisons), np.array([score(curve, each.steps) for curve in series.curves]))
        for each in comparisons
        for series, sign in ((each.one, 1), (each.other, -1))
    ]
    by_series = grouped(terms, lambda term: term[0] if term[0].main else term[0].evidence).values()
    estimate = sum_of_means(
        [np.sum([weight * scores for _, weight, scores in own], axis=0) for own in by_series],
        [LEAST_SPREAD * sum(abs(weight) for _, weight, _ in own) for own in by_series],
    )
    if estimate.low is None or estimate.high is None:
        return estimate
    return Estimate(estimate.value, max(estimate.low, -1), min(estimate.high, 1))


def judge(comparisons: Sequence[Comparison], parity: bool = False) -> tuple[str, str]:
    """The verdict on the claim, and its reason."""
    _, low, high = mean_effect(comparisons)
    assert low is not None and high is not None
    if parity and low > -MARGIN:
        return "supported", "matches"
    if parity:
        return ("contradicted", "falls short") if high < -MARGIN else ("undecided", "too uncertain")
    if low >= -MARGIN and high <= MARGIN:
        # Success stops at 1, where a slow learner ends level with a quick one.
        sooner = abs(mean_effect(comparisons, _whole_curve).value) > MARGIN
        return ("undecided", "level at the end, but not on the way") if sooner else ("contradicted", "no effect")
    if low > 0:
        return "supported", "helps"
    return ("contradicted", "harms") if high < 0 else ("undecided", "too uncertain")
