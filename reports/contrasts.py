"""Comparing two series, and when a comparison may decide anything."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from echelon.reports import wording
from echelon.reports.naming import USUAL, differences
from echelon.reports.records import not_beyond
from echelon.reports.series import Curve, Series, grouped
from echelon.reports.statistics import FEWEST_SEEDS, Array, Estimate, sum_of_means

MARGIN = 0.1  # a difference in success that is too small to matter
LEAST_SPREAD = 0.05  # a few seeds that agree exactly do not show that all seeds would
# The paper gives its switching methods half as many updates, so under that preset this is part of the method.
_PAPER_RATIOS = {"flat.steps_per_update", "low.steps_per_update"}
# HIRO sets a subgoal for a few steps, and Explore & Exploit for a whole turn, so each has a range of its own.
_PART_OF_A_METHOD = {"subgoal_range"}


class Finding(NamedTuple):
    """What the runs say of a claim: "supported", "contradicted" or "undecided", and why."""

    verdict: str
    reason: str


@dataclass(frozen=True)
class Side:
    """One side of a contrast: a method's agent, with these settings and otherwise the usual ones."""

    method: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    agent: str | None = None  # by default the main one

    def __str__(self) -> str:
        words = " ".join([self.method, *(wording.setting(*each) for each in self.settings.items())])
        return f"{words}: {self.agent} agent" if self.agent else words

    def matches(self, series: Series) -> bool:
        wanted = {**USUAL, **self.settings}
        return (
            series.method == self.method
            and series.metric == "success"
            and (series.agent == self.agent if self.agent else series.is_main)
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
        """Yields the pairs on one task, each with its confounds: the settings in which it differs but should not."""
        for one, other in product(filter(self.one.matches, series), filter(self.other.matches, series)):
            if one.task != other.task:
                continue
            confounds = differences(one.settings, other.settings) - {*self.one.settings, *self.other.settings}
            if one.method != other.method:
                confounds &= one.settings.keys() & other.settings.keys()
                confounds -= _PART_OF_A_METHOD
                if one.task.preset == "paper":
                    confounds -= _PAPER_RATIOS
            yield one, other, confounds


@dataclass(frozen=True)
class Comparison:
    """A contrast on one task, with the two series that it compares."""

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
        return not_beyond(self.longest, self.steps)

    @property
    def reevaluated(self) -> bool:
        return self.one.reevaluated and self.other.reevaluated

    @cached_property
    def effect(self) -> Estimate | None:
        return mean_effect([self]) if self.steps else None

    @property
    def curve_effect(self) -> Estimate | None:
        """The effect on the mean of the whole curve, which shows who learned sooner."""
        return mean_effect([self], _whole_curve) if self.steps else None

    @property
    def best_effect(self) -> Estimate | None:
        """The effect with early stopping, as in the paper's Figure 2."""
        # A longer run would have more checkpoints to choose from.
        fair = self.steps and self.reevaluated and self.equally_long
        return mean_effect([self], lambda curve, _: curve.best) if fair else None

    @cached_property
    def obstacle(self) -> str | None:
        """Why this comparison decides nothing, whatever its interval."""
        unfinished = [run for run in {*self.one.runs, *self.other.runs} if not run.complete]
        if unfinished:
            states = sorted(grouped(unfinished, lambda run: run.state).items())
            return "unfinished runs: " + ", ".join(f"{len(some)} {state}" for state, some in states)
        if min(len(self.one.curves), len(self.other.curves)) < FEWEST_SEEDS:
            return f"fewer than {FEWEST_SEEDS} seeds"
        # Where runs were stopped may depend on how they were doing, so the shortest is no fair place to judge.
        if not self.equally_long:
            return f"unequal lengths, {wording.steps(self.steps)} to {wording.steps(self.longest)}"
        if max(self._final_score(self.one), self._final_score(self.other)) < MARGIN:
            return "neither side has learned the task"
        return None

    @property
    def finding(self) -> Finding:
        return Finding("undecided", self.obstacle) if self.obstacle else judge([self], self.contrast.parity)

    def _final_score(self, series: Series) -> float:
        return float(np.mean([curve.mean(self.steps) for curve in series.curves]))


def _whole_curve(curve: Curve, until: float) -> float:
    return curve.mean(until, share=1)


def mean_effect(comparisons: Sequence[Comparison], score: Callable[[Curve, float], float] = Curve.mean) -> Estimate:
    """Returns the mean over the comparisons of `one`'s score minus `other`'s, with its interval.

    A series that is in several comparisons is one sample, so its seeds count once.
    """
    weighted_scores: dict[Hashable, list[Array]] = defaultdict(list)  # by sample, each [seeds]
    total_weights: dict[Hashable, float] = defaultdict(float)
    for comparison in comparisons:
        for series, sign in ((comparison.one, 1), (comparison.other, -1)):
            sample = series if series.is_main else series.fingerprint
            weight = sign / len(comparisons)
            scores = np.array([score(curve, comparison.steps) for curve in series.curves])
            weighted_scores[sample].append(weight * scores)
            total_weights[sample] += abs(weight)
    samples = [np.sum(terms, axis=0) for terms in weighted_scores.values()]
    estimate = sum_of_means(samples, [LEAST_SPREAD * weight for weight in total_weights.values()])
    if estimate.low is None or estimate.high is None:
        return estimate
    return Estimate(estimate.value, max(estimate.low, -1), min(estimate.high, 1))


def judge(comparisons: Sequence[Comparison], parity: bool = False) -> Finding:
    """Returns the verdict on the claim that `one` is better, or with `parity`, that it is no worse."""
    _, low, high = mean_effect(comparisons)
    assert low is not None and high is not None
    if parity:
        if low > -MARGIN:
            return Finding("supported", "matches")
        if high < -MARGIN:
            return Finding("contradicted", "falls short")
    elif low >= -MARGIN and high <= MARGIN:
        # Success stops at 1, where a slow learner ends level with a quick one.
        if abs(mean_effect(comparisons, _whole_curve).value) > MARGIN:
            return Finding("undecided", "level at the end, but not on the way")
        return Finding("contradicted", "no effect")
    elif low > 0:
        return Finding("supported", "helps")
    elif high < 0:
        return Finding("contradicted", "harms")
    return Finding("undecided", "too uncertain")
