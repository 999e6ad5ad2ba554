"""A suite's runs, each one checked and named. Work is done for each configuration, and not for each seed."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial

from echelon.core.errors import InputError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.naming import differences, label, run_name
from echelon.orchestration.config.overrides import Override, blame_files
from echelon.orchestration.config.planning import Planner
from echelon.orchestration.config.recipes import find_recipe
from echelon.orchestration.suites.reading import Grid, Suite, misspelt
from echelon.orchestration.supervision.launch import Launch, PlannedRun


def plan_suite(suite: Suite, check: Callable[[list[Launch]], None] = lambda _: None) -> list[Launch]:
    """Returns a suite's launches. Runs that differ at most in their steps are one run, of the most steps.

    `check` gets the launches of each configuration, and may refuse them. A refusal names the files that cause it.
    """
    recipe_of = cache(find_recipe)
    planner = Planner()

    def plan_seeds(grid: Grid, method: str, task: str, overrides: Sequence[Override]) -> list[Launch]:
        groups = _seed_groups(grid)
        try:
            experiment = planner.plan(
                recipe_of(method), task, [*overrides, Override("population_size", len(groups[0]))]
            )
            launches = _launches(grid, experiment, groups)
            check(launches)
        except InputError as error:
            raise InputError(f"{method} on {task}: {_with_suite_keys_suggested(error)}") from error
        return launches

    by_run: dict[str, Launch] = {}  # by each of its runs' names, in lower case since some disks ignore case
    for grid in suite.grids:
        for method, task, overrides in grid.configurations():
            for launch in blame_files(partial(plan_seeds, grid, method, task), overrides, grid.source):
                _add(by_run, launch, grid.source)
    each_once = {id(launch): launch for launch in by_run.values()}
    return list(each_once.values())


def _seed_groups(grid: Grid) -> list[list[int]]:
    """Returns the seeds that start together: all of them in a population, and otherwise each alone."""
    seeds = sorted(set(grid.seeds))
    return [seeds] if grid.population else [[seed] for seed in seeds]


def _launches(grid: Grid, experiment: Experiment, seed_groups: list[list[int]]) -> list[Launch]:
    name_of = partial(run_name, experiment.recipe.name, experiment.task.name, label=label(experiment))
    launches = []
    for seeds in seed_groups:
        runs = tuple(PlannedRun(name_of(seed), experiment, seed, slot) for slot, seed in enumerate(seeds))
        launches.append(Launch(runs, grid.collectors, grid.shards))
    return launches


def _with_suite_keys_suggested(error: InputError) -> str:
    """A misspelt key of the suite's own, such as "run", is taken for a setting, and gets here as an unknown one."""
    unknown_key = re.match(r'unknown key "(.+?)"', str(error))
    suggestion = misspelt(unknown_key[1]) if unknown_key else None
    return suggestion or str(error)


def _add(by_run: dict[str, Launch], launch: Launch, source: str) -> None:
    """Adds a launch, unless the same one is there with at least as many steps."""
    names = [run.name.lower() for run in launch.runs]
    earlier = next((by_run[name] for name in names if name in by_run), None)
    if earlier:
        if not _same_but_for_steps(earlier, launch):
            raise InputError(f"{source}two different runs would both be stored as {launch.runs[0].name}")
        if earlier.configuration.settings.steps >= launch.configuration.settings.steps:
            return
    by_run |= dict.fromkeys(names, launch)


def _same_but_for_steps(one: Launch, other: Launch) -> bool:
    if [run.seed for run in one.runs] != [run.seed for run in other.runs]:
        return False
    return not differences(other.configuration, one.runs[0].config(), **other.runs[0].per_seed)
