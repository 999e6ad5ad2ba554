"""The five hypotheses of Nachum et al. (2019) on why hierarchy helps, and what the runs say of each."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from echelon.reports.contrasts import Comparison, Contrast, Finding, Side, judge, mean_effect
from echelon.reports.series import Series, task_order
from echelon.reports.statistics import Estimate


@dataclass(frozen=True)
class Hypothesis:
    """A claim, what the paper found, and the contrasts that test it."""

    key: str
    name: str
    claim: str
    paper: str
    contrasts: Sequence[Contrast]
    exception: str | None = None  # a task on which the paper found otherwise, and which cannot decide alone


def _varied(method: str, key: str, one: Any, other: Any) -> Contrast:
    return Contrast(Side(method, {key: one}), Side(method, {key: other}))


_SWITCHING = ("explore-exploit", "switching-ensemble")
_SWITCHES = list(product(_SWITCHING, (10, 100)))  # c_switch as in the paper, and as under `fast`

HYPOTHESES = (
    Hypothesis(
        "H1",
        "Temporal training",
        "Learning from rewards over many steps helps.",
        "helps, but n-step returns give the same",
        [_varied("hiro", "c_train", 10, 1), _varied("shadow", "c_rew", 3, 1)],
    ),
    Hypothesis(
        "H2",
        "Temporal exploration",
        "Holding an exploratory choice for many steps helps.",
        "helps",
        [
            _varied("hiro", "c_expl", 10, 1),
            *(_varied(method, "c_switch", c_switch, 1) for method, c_switch in _SWITCHES),
        ],
        exception="AntMaze",
    ),
    Hypothesis(
        "H3",
        "Semantic training",
        "Learning over subgoals helps, given the same experience.",
        "no effect",
        [Contrast(Side("shadow", {"c_rew": 3}, "hiro"), Side("shadow", {"c_rew": 3}))],
        exception="AntMaze",
    ),
    Hypothesis(
        "H4",
        "Semantic exploration",
        "Exploring by subgoals or whole policies helps.",
        "helps, without hierarchy too",
        [
            Contrast(Side(method, {"c_switch": c_switch}), Side(rival), parity=rival == "hiro")
            for rival in ("td3", "hiro")
            for method, c_switch in _SWITCHES
        ],
    ),
    Hypothesis(
        "H5",
        "Modularity",
        "Separate networks do better than a shared one.",
        "helps",
        [_varied(method, "shared_network", False, True) for method in ("hiro", *_SWITCHING)],
    ),
)


@dataclass(frozen=True)
class Verdict:
    """What the runs say of one hypothesis, with the comparisons that were made and those that could not be."""

    hypothesis: Hypothesis
    verdict: str
    reason: str
    effect: Estimate | None
    basis: list[Comparison]  # of the effect: those that count, or if none does, all that have a score
    comparisons: list[Comparison]
    absent: list[tuple[Contrast, str]]  # each with the reason

    @property
    def counted(self) -> list[Comparison]:
        return [each for each in self.basis if not each.obstacle]

    @property
    def seeds(self) -> list[int]:
        """The number of seeds on each side of each comparison in the effect."""
        return [len(side.curves) for each in self.basis for side in (each.one, each.other)]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(str(each.one.task) for each in self.basis))


def weigh(hypothesis: Hypothesis, series: Sequence[Series]) -> Verdict:
    """Returns the verdict of one test, of the mean effect: among many comparisons, some would pass by chance."""
    comparisons: list[Comparison] = []
    absent: list[tuple[Contrast, str]] = []
    for contrast in hypothesis.contrasts:
        pairs = list(contrast.candidates(series))
        comparisons += [Comparison(contrast, one, other) for one, other, confounds in pairs if not confounds]
        absent += [(contrast, reason) for reason in _reasons_for_absence(pairs)]
    comparisons.sort(key=lambda each: (each.contrast.parity, task_order(each.one.task)))
    relevant = [each for each in comparisons if not each.contrast.parity]
    counted = [each for each in relevant if not each.obstacle]
    if counted:
        verdict, reason = _judge_together(counted, hypothesis.exception)
        return Verdict(hypothesis, verdict, reason, mean_effect(counted), counted, comparisons, absent)
    scored = [each for each in relevant if each.effect]
    provisional = mean_effect(scored) if scored else None
    return Verdict(hypothesis, "undecided", _obstacles(relevant), provisional, scored, comparisons, absent)


def _reasons_for_absence(pairs: Sequence[tuple[Series, Series, set[str]]]) -> list[str]:
    """Returns why a contrast has no comparison: on each task that lacks one, the confounds of the nearest pair."""
    if not pairs:
        return ["not run"]
    nearest_last = sorted(pairs, key=lambda pair: -len(pair[2]))
    fewest_confounds = {one.task: confounds for one, _, confounds in nearest_last}
    return [
        f"on {task} the runs also differ in {', '.join(sorted(confounds))}"
        for task, confounds in fewest_confounds.items()
        if confounds
    ]


def _obstacles(comparisons: Sequence[Comparison]) -> str:
    """Returns each kind of obstacle once, without the details that follow its comma or colon."""
    kinds = dict.fromkeys(re.split("[,:]", str(each.obstacle))[0] for each in comparisons)
    return "; ".join(kinds) or "no runs to compare"


def _judge_together(comparisons: Sequence[Comparison], exception: str | None) -> Finding:
    """Returns the verdict on the mean effect, unless the comparisons disagree or are all on the excepted task."""
    overall = judge(comparisons)
    reasons = {overall.reason, *(each.finding.reason for each in comparisons)}
    directions = reasons & {"helps", "harms", "no effect"}
    if {"helps", "harms"} <= directions or (overall.reason == "no effect" and len(directions) > 1):
        return Finding("undecided", "the comparisons disagree")
    if overall.verdict != "undecided" and {each.one.task.name for each in comparisons} == {exception}:
        return Finding("undecided", f"{overall.reason} on {exception}, the paper's exception; add a task")
    return overall
