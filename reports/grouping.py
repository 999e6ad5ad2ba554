"""Grouping runs into series, so that no evidence counts twice."""

from collections.abc import Iterator, Mapping
from typing import Any

from echelon.envs.mazes.maze import MAZES
from echelon.reports.naming import REVISION, Naming, differences, variant_names
from echelon.reports.records import RunRecord
from echelon.reports.series import Series, TaskVariant, grouped, label_order, task_order
from echelon.runs.identity import INCIDENTAL


def find_series(runs: list[RunRecord], namings: Mapping[str, Naming]) -> list[Series]:
    """Returns the runs' series, in the paper's order of tasks and methods. `namings` is by method."""
    counted = _without_superseded([run for run in runs if run.method])
    _mark_revisions(counted)
    with_success = {TaskVariant.of(run) for run in counted if _reports_success(run)}
    found: list[Series] = []
    for (method, _), method_runs in grouped(counted, lambda run: (run.method, run.preset)).items():
        found += _method_series(method_runs, namings.get(method, Naming()), with_success)
    return sorted(found, key=lambda series: (task_order(series.task), label_order(series)))


def without_repeats(series: list[Series]) -> list[Series]:
    """Leaves out a method's side agent where it only repeats another series."""
    main_first = sorted(series, key=lambda each: not each.is_main)
    originals = {same[0] for same in grouped(main_first, lambda each: each.fingerprint).values()}
    return [each for each in series if each.is_main or each in originals or not each.curves]


def _method_series(runs: list[RunRecord], naming: Naming, with_success: set[TaskVariant]) -> Iterator[Series]:
    """Yields the series of one method under one preset."""
    seed_groups = list(grouped(runs, _configuration).values())
    configurations = [_settings(seeds[0]) for seeds in seed_groups]
    variants = variant_names(configurations, _varying_keys(runs), naming, runs[0].preset)
    for seeds, settings, variant in zip(seed_groups, configurations, variants, strict=True):
        seeds.sort(key=lambda run: run.seed or 0)
        task = TaskVariant.of(seeds[0])
        metric = "success" if task in with_success or task.name in MAZES else "return"
        for agent in seeds[0].agents:
            yield Series(task, seeds[0].method, variant, agent, metric, settings, seeds, naming)


def _varying_keys(runs: list[RunRecord]) -> set[str]:
    """Returns the settings that differ between two runs on the same task."""
    keys: set[str] = set()
    for first, *others in grouped(runs, TaskVariant.of).values():
        for other in others:
            keys |= differences(_settings(first), _settings(other))
    return keys


def _reports_success(run: RunRecord) -> bool:
    return any("success" in evaluation.outcomes for evaluation in run.evaluations)


def _settings(run: RunRecord) -> dict[str, Any]:
    return {key: value for key, value in run.settings.items() if key not in INCIDENTAL}


def _configuration(run: RunRecord) -> tuple[Any, ...]:
    """Returns a key that is equal for the seeds of one configuration."""
    return run.method, TaskVariant.of(run), frozenset(_settings(run).items())


def _without_superseded(runs: list[RunRecord]) -> list[RunRecord]:
    """Returns one run for each configuration and seed, and notes on the others that they are not counted.

    A copy of a run is no further evidence, and a rerun with newer code takes the place of the older run.
    """
    counted = []
    for copies in grouped(runs, lambda run: (_configuration(run), run.seed)).values():
        kept = max(copies, key=lambda run: run.precedence)
        counted.append(kept)
        for run in copies:
            if run is not kept:
                newer = "" if run.revision == kept.revision else ", and newer learning code"
                run.note = f"Not counted: {kept.name} has the same settings and seed{newer}. {run.note}".strip()
    return counted


def _mark_revisions(runs: list[RunRecord]) -> None:
    """Makes the revision a setting if there are several, so that they are neither pooled nor compared.

    A run that has not trained yet goes with the newest.
    """
    trained = [run for run in runs if run.origins]
    if len({run.revision for run in trained}) > 1:
        newest = max(trained, key=lambda run: run.precedence).revision
        for run in runs:
            run.settings[REVISION] = run.revision or newest
