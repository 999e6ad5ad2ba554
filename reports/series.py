"""Runs grouped into series: the seeds of one agent of one configuration."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from echelon.envs.mazes.maze import MAZES
from echelon.reports.records import SLACK, Run
from echelon.reports.statistics import Array
from echelon.reports.wording import natural, setting
from echelon.runs.identity import INCIDENTAL
from echelon.runs.progress import SOLVED, Evaluation

T = TypeVar("T")
K = TypeVar("K")
METHODS = ("hiro", "hiro-hindsight", "options", "td3", "shadow", "explore-exploit", "switching-ensemble")
USUAL = {"c_train": 10, "c_expl": 10, "shared_network": False}  # the paper's, which labels leave out
_SWEPT = {"td3": "c_rew", "shadow": "c_rew", "explore-exploit": "c_switch", "switching-ensemble": "c_switch"}
_PLAIN_LANGUAGE = {"c_plan": 10, "corrections": 0, "imitation.updates": 0}
_PLAIN = {
    ("language", "fast"): _PLAIN_LANGUAGE | {"hold": 0, "learned_end": True},
    ("language", "paper"): _PLAIN_LANGUAGE | {"hold": 0, "learned_end": False},
}
FINAL_SHARE = 0.2
_REVISION = "revision"


class Arena(NamedTuple):
    """A task, with its own settings and a preset. Methods are compared only within one."""

    task: str
    preset: str
    settings: tuple[tuple[str, Any], ...]

    def __str__(self) -> str:
        details = [self.preset] * (self.preset != "fast") + [setting(*each) for each in self.settings]
        return self.task + f" ({', '.join(details)})" * bool(details)


@dataclass(frozen=True, eq=False)
class Curve:
    """One agent's evaluations in one run."""

    run: Run
    steps: Array
    seconds: Array
    values: Array
    fresh_best: float | None

    def mean(self, until: float, share: float = FINAL_SHARE) -> float:
        """Over the evaluations in the last `share` of the steps up to `until`. One evaluation alone swings too much."""
        inside = self.last(until, share)
        return float(inside.mean() if len(inside) else np.interp(until, self.steps, self.values))

    def last(self, until: float, share: float = FINAL_SHARE) -> Array:
        return self.values[(self.steps > until * (1 - share) * (1 + SLACK)) & (self.steps <= until * (1 + SLACK))]

    @property
    def best(self) -> float:
        return float(self.values.max()) if self.fresh_best is None else self.fresh_best

    @property
    def solved(self) -> bool:
        return bool(self.values.max() >= SOLVED)


@dataclass(frozen=True, eq=False)
class Series:
    arena: Arena
    method: str
    variant: str  # the settings that tell it from the method's other configurations
    agent: str
    metric: str
    settings: Mapping[str, Any]
    runs: list[Run]  # one for each seed, evaluated or not

    @property
    def main(self) -> bool:
        return self.agent == next(iter(self.runs[0].agents))

    @property
    def configuration(self) -> str:
        return f"{self.method} {self.variant}".strip()

    @property
    def label(self) -> str:
        plain = self.main and (len(self.runs[0].agents) == 1 or self.agent == self.method)
        return self.configuration if plain else f"{self.configuration}: {self._role()}"

    @property
    def steps(self) -> float:
        """That every evaluated seed has reached."""
        return min((curve.steps[-1] for curve in self.curves), default=0)

    @cached_property
    def curves(self) -> list[Curve]:
        return [curve for run in self.runs if (curve := self._curve(run))]

    @property
    def grids(self) -> list[tuple[NDArray[np.int64], float]]:
        """The visit counts of the seeds that have them, each with the side of its cells."""
        table = self.runs[0].agents[self.agent]
        return [(run.visits[table], run.cell) for run in self.runs if table in run.visits]

    @cached_property
    def evidence(self) -> Hashable:
        """Equal for series that repeat each other bit for bit, as the HIRO agent of `shadow` repeats `hiro`."""
        own = [(run.seed, each) for run in self.runs for each in run.evaluations if each.agent == self.agent]
        return self.arena, self.agent, *((seed, each.steps, *each.outcomes.values()) for seed, each in own)

    def usual(self, but: str = "") -> bool:
        return all(self.settings.get(key, value) == value for key, value in USUAL.items() if key != but)

    def _role(self) -> str:
        if self.method != "language":
            return f"{self.agent} agent"
        kind, _, count = self.agent.partition("-")
        shown = f"{count} demonstrations"
        roles = {
            "language": shown,
            "overseen": f"{shown}, simulated overseer",
            "controller": "controller, on sub-goals",
        }
        return roles.get(kind, self.agent)

    def _curve(self, run: Run) -> Curve | None:
        own = [each for each in run.evaluations if each.agent == self.agent]
        best = [each for each in run.best if each.agent == self.agent]
        if not own:
            return None
        steps, seconds, values = np.array([(each.steps, each.seconds, self._value(each)) for each in own]).T
        return Curve(run, steps, seconds, values, self._value(best[0]) if best else None)

    def _value(self, evaluation: Evaluation) -> float:
        """A task may tell of success only when it comes, so an evaluation without a word of it had none."""
        return evaluation.outcomes.get(self.metric, 0.0)


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def differences(one: Mapping[str, Any], other: Mapping[str, Any]) -> set[str]:
    return {key for key in {*one, *other} if one.get(key) != other.get(key)}


def arena_of(run: Run) -> Arena:
    return Arena(run.task, str(run.settings.get("preset", "fast")), tuple(sorted(run.task_settings.items())))


def find_series(runs: list[Run]) -> list[Series]:
    """In the paper's order of tasks and methods."""
    readable = _without_superseded([run for run in runs if run.method])
    _mark_revisions(readable)
    scored = {arena_of(run) for run in readable if any("success" in each.outcomes for each in run.evaluations)}
    found = []
    for (method, preset), family in grouped(readable, lambda run: (run.method, arena_of(run).preset)).items():
        groups = list(grouped(family, _identity).values())
        configurations = [(arena_of(seeds[0]), _settings(seeds)) for seeds in groups]
        variants = _variants(method, preset, configurations)
        for seeds, (arena, settings), variant in zip(groups, configurations, variants, strict=True):
            metric = "success" if arena in scored or arena.task in MAZES else "return"
            seeds.sort(key=lambda run: run.seed or 0)
            found += [Series(arena, method, variant, agent, metric, settings, seeds) for agent in seeds[0].agents]
    return sorted(found, key=lambda series: (arena_order(series.arena), label_order(series)))


def without_repeats(series: list[Series]) -> list[Series]:
    """A method's side agent is left out where it only repeats another series."""
    firsts = {same[0] for same in grouped(sorted(series, key=lambda s: not s.main), lambda s: s.evidence).values()}
    return [each for each in series if each.main or each in firsts or not each.curves]


def arena_order(arena: Arena) -> tuple[Any, ...]:
    return [*MAZES, arena.task].index(arena.task), arena.task, str(arena)


def label_order(series: Series) -> tuple[Any, ...]:
    agent = "" if series.agent == series.method else series.agent
    return [*METHODS, series.method].index(series.method), series.method, natural(series.variant), natural(agent)


def _settings(seeds: list[Run]) -> dict[str, Any]:
    return {key: value for run in seeds for key, value in run.settings.items() if key not in INCIDENTAL}


def _identity(run: Run) -> tuple[Any, ...]:
    return arena_of(run), frozenset(_settings([run]).items())


def _without_superseded(runs: list[Run]) -> list[Run]:
    """A copy of a run is no further evidence, and a rerun with newer code takes the place of the older run."""
    counted = []
    for copies in grouped(runs, lambda run: (run.method, _identity(run), run.seed)).values():
        kept = max(copies, key=lambda run: run.precedence)
        counted.append(kept)
        for run in copies:
            if run is not kept:
                newer = "" if run.revision == kept.revision else ", and newer learning code"
                run.note = f"Not counted: {kept.name} has the same settings and seed{newer}. {run.note}".strip()
    return counted


def _mark_revisions(runs: list[Run]) -> None:
    """If there are several revisions, each becomes a setting, so that they are neither pooled nor compared.

    A run that has not trained yet goes with the newest.
    """
    trained = [run for run in runs if run.origins]
    if len({run.revision for run in trained}) > 1:
        newest = max(trained, key=lambda run: run.precedence).revision
        for run in runs:
            run.settings[_REVISION] = run.revision or newest


def _variants(method: str, preset: str, configurations: list[tuple[Arena, dict[str, Any]]]) -> Iterator[str]:
    """Name each by the settings that vary on some task, leaving out the usual values and the majority's."""
    arenas = grouped(configurations, lambda each: each[0]).values()
    varying = {key for rivals in arenas for _, settings in rivals for key in differences(settings, rivals[0][1])}
    unsaid: dict[str, Any] = {key: value or None for key, value in _PLAIN.get((method, preset), USUAL).items()}
    for key in varying - unsaid.keys():
        ((value, count),) = Counter(settings.get(key) or None for _, settings in configurations).most_common(1)
        unsaid[key] = value if 2 * count > len(configurations) else ...
    if method in _SWEPT:  # its default depends on the method or the task, so it is always given
        unsaid[_SWEPT[method]] = ...
    unsaid[_REVISION] = ...
    for _, settings in configurations:
        keys = sorted(varying | (unsaid.keys() & settings.keys()))
        yield " ".join(setting(key, settings.get(key)) for key in keys if (settings.get(key) or None) != unsaid[key])
