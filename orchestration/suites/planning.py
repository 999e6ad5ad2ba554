"""A suite's runs, each one checked and named. Work is done for each configuration, and not for each seed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from echelon.core.errors import InputError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.naming import differences, label, run_name
from echelon.orchestration.config.overrides import Override, blaming
from echelon.orchestration.config.planning import Planner
from echelon.orchestration.config.recipes import find_recipe
from echelon.orchestration.suites.reading import Grid, Suite, misspelt
from echelon.orchestration.supervision.launch import Launch, PlannedRun


def plan_suite(suite: Suite, check: Callable[[list[Launch]], None] = lambda _: None) -> list[Launch]:
    """Runs that differ at most in their steps are one run, of the most steps. `check` may refuse a configuration."""
    recipe, planner = cache(find_recipe), Planner()

    def checked(grid: Grid, method: str, task_name: str, overrides: Sequence[Override]) -> list[Launch]:
        seeds = sorted(set(grid.seeds))
        size = Override("population_size", len(seeds) if grid.population else 1, "")
        try:
            experiment = planner.plan(recipe(method), task_name, [*overrides, size])
            check(launches := _launches(grid, experiment, seeds))
        except InputError as error:
            found = re.match(r'unknown key "(.+?)"', str(error))
            raise InputError(f"{method} on {task_name}: {(found and misspelt(found[1])) or error}") from error
        return launches

    launches: dict[str, Launch] = {}  # by each of its runs' names, in lower case since some disks ignore case
    for grid in suite.grids:
        for method, task_name, overrides in grid.configurations():
            for launch in blaming(partial(checked, grid, method, task_name), overrides, grid.source):
                _add(launches, launch, grid.source)
    return list({id(launch): launch for launch in launches.values()}.values())


def _launches(grid: Grid, experiment: Experiment, seeds: list[int]) -> list[Launch]:
    suffix, method, task = label(experiment), experiment.recipe.name, experiment.task.name
    runs = [
        PlannedRun(run_name(method, task, seed, suffix), experiment, seed, slot * grid.population)
        for slot, seed in enumerate(seeds)
    ]
    groups = [runs] if grid.population else [[run] for run in runs]
    return [Launch(tuple(group), grid.collectors, grid.shards) for group in groups]


def _add(launches: dict[str, Launch], launch: Launch, source: str) -> None:
    names = [run.name.lower() for run in launch.runs]
    if earlier := next((launches[name] for name in names if name in launches), None):
        own = launch.runs[0].own
        same_seeds = [run.seed for run in earlier.runs] == [run.seed for run in launch.runs]
        if not same_seeds or differences(launch.configuration, earlier.runs[0].config(), **own):
            raise InputError(f"{source}two different runs would both be stored as {launch.runs[0].name}")
        if earlier.configuration.settings.steps >= launch.configuration.settings.steps:
            return
    launches |= dict.fromkeys(names, launch)
