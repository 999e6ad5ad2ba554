"""The five hypotheses of Nachum et al. (2019) on why hierarchy helps, and what the runs say of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from echelon.reports.contrasts import Comparison, Contrast, Side, judge, mean_effect
from echelon.reports.series import Series, arena_order
from echelon.reports.statistics import Estimate


@dataclass(frozen=True)
class Hypothesis:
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
        [_varied("hiro", "c_expl", 10, 1), *(_varied(method, "c_switch", c, 1) for method, c in _SWITCHES)],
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
            Contrast(Side(method, {"c_switch": c}), Side(rival), parity=rival == "hiro")
            for rival in ("td3", "hiro")
            for method, c in _SWITCHES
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
        """Of each side of each comparison in the effect."""
        return [len(side.curves) for each in self.basis for side in (each.one, each.other)]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(str(each.one.arena) for each in self.basis))


def weigh(hypothesis: Hypothesis, series: Sequence[Series]) -> Verdict:
    """One test, of the mean effect: among many comparisons, some would pass by chance."""
    comparisons, absent = [], []
    for contrast in hypothesis.contrasts:
        pairs = list(contrast.candidates(series))
        matched = [Comparison(contrast, one, other) for one, other, stray in pairs if not stray]
        comparisons += matched
        nearest_last = sorted(pairs, key=lambda pair: -len(pair[2]))
        strays = {one.arena: stray for one, _, stray in nearest_last}
        absent += [
            (contrast, f"on {arena} the runs also differ in {', '.join(sorted(stray))}")
            for arena, stray in strays.items()
            if stray
        ]
        absent += [(contrast, "not run")] * (not pairs)
    comparisons.sort(key=lambda each: (each.contrast.parity, arena_order(each.one.arena)))
    relevant = [each for each in comparisons if not each.contrast.parity]
    counted = [each for each in relevant if not each.obstacle]
    if not counted:
        obstacles = "; ".join(dict.fromkeys(str(each.obstacle).split(",")[0].split(":")[0] for each in relevant))
        scored = [each for each in relevant if each.effect]
        provisional = mean_effect(scored) if scored else None
        reason = obstacles or "no runs to compare"
        return Verdict(hypothesis, "undecided", reason, provisional, scored, comparisons, absent)
    verdict, reason = judge(counted)
    directions = {reason, *(each.finding[1] for each in counted)} & {"helps", "harms", "no effect"}
    if {"helps", "harms"} <= directions or (reason == "no effect" and len(directions) > 1):
        verdict, reason = "undecided", "the comparisons disagree"
    elif verdict != "undecided" and {each.one.arena.task for each in counted} == {hypothesis.exception}:
        verdict, reason = "undecided", f"{reason} on {hypothesis.exception}, the paper's exception; add a task"
    return Verdict(hypothesis, verdict, reason, mean_effect(counted), counted, comparisons, absent)
