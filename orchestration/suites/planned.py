"""A suite's runs, each one checked and named. Work is done for each configuration, and not for each seed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

from ...envs.catalogue import task_maker
from ...runs.cleanup import pruned_message
from ...runs.errors import InputError
from ...runs.folder import RunFolder
from ...runs.status import saved_status
from ..driver import DRIVER
from ..experiment import Experiment, assemble, run_name
from ..limits import check_limits
from ..needs import WORKER_BYTES, Need, crew_needs
from ..overrides import Override, blaming
from ..recipes import find_recipe
from .declared import Grid, Suite, misspelt


@dataclass(frozen=True)
class PlannedRun:
    name: str
    configuration: Experiment  # which the seeds share
    seed: int
    slot: int

    @property
    def own(self) -> dict[str, Any]:
        return {"seed": self.seed, "population_slot": self.slot}

    def experiment(self) -> Experiment:
        settings = self.configuration.settings
        if (settings.seed, settings.population_slot) == (self.seed, self.slot):
            return self.configuration
        return self.configuration.with_settings(**self.own)

    def config(self) -> dict[str, Any]:
        config = self.configuration.config()
        return config | {"settings": config["settings"] | self.own}

    def stored_config(self, folder: RunFolder) -> dict[str, Any] | None:
        """Returns the config in the run's folder, or None if the folder is free. Another experiment is refused."""
        stored = folder.config()
        if stored and (differing := self.configuration.differences(stored, **self.own)):
            raise InputError(f"{folder.path} holds another experiment: {'; '.join(differing)}. Choose another --out")
        return stored

    def is_done(self, folder: RunFolder) -> bool:
        """Raises `InputError` if the run is not done, and could not be trained in this folder."""
        stored = self.stored_config(folder)
        if stored is None:
            return False
        status = saved_status(folder, stored)
        steps = self.configuration.settings.steps
        if not status.progress.has_finished(steps) and folder.is_pruned():
            raise InputError(pruned_message(folder))
        return status.reached(steps)


@dataclass(frozen=True)
class Launch:
    """Runs that start together: a single one, or the seeds of a population."""

    runs: tuple[PlannedRun, ...]
    collectors: int | None
    shards: int

    @property
    def name(self) -> str:
        return self.runs[0].name + f"+{len(self.runs) - 1}" * (len(self.runs) > 1)

    @property
    def configuration(self) -> Experiment:
        return self.runs[0].configuration

    def needs(self, collectors: int) -> dict[str, Need]:
        """By "SEED/WORKER". A population's learners live in the driver."""
        crew, driver = crew_needs(self.configuration, collectors, self.shards), Need(memory=WORKER_BYTES)
        if self.configuration.settings.population_size > 1:
            driver = sum((crew.pop(name) for name in list(crew) if name.startswith("learner-")), driver)
            driver = replace(driver, gpus=min(driver.gpus, 1))
        return {DRIVER: driver} | {f"{run.seed}/{name}": need for run in self.runs for name, need in crew.items()}


def plan_suite(suite: Suite, check: Callable[[list[Launch]], None] = lambda _: None) -> list[Launch]:
    """Runs that differ at most in their steps are one run, of the most steps. `check` may refuse a configuration."""
    recipe, task = cache(find_recipe), task_maker()

    def checked(grid: Grid, method: str, task_name: str, overrides: Sequence[Override]) -> list[Launch]:
        seeds = sorted(set(grid.seeds))
        size = Override("population_size", len(seeds) if grid.population else 1, "")
        try:
            check_limits(experiment := assemble(recipe(method), task_name, [*overrides, size], task))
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
    label, method, task = experiment.label(), experiment.recipe.name, experiment.task.name
    runs = [
        PlannedRun(run_name(method, task, seed, label), experiment, seed, slot * grid.population)
        for slot, seed in enumerate(seeds)
    ]
    groups = [runs] if grid.population else [[run] for run in runs]
    return [Launch(tuple(group), grid.collectors, grid.shards) for group in groups]


def _add(launches: dict[str, Launch], launch: Launch, source: str) -> None:
    names = [run.name.lower() for run in launch.runs]
    if earlier := next((launches[name] for name in names if name in launches), None):
        own = launch.runs[0].own
        same_seeds = [run.seed for run in earlier.runs] == [run.seed for run in launch.runs]
        if not same_seeds or launch.configuration.differences(earlier.runs[0].config(), **own):
            raise InputError(f"{source}two different runs would both be stored as {launch.runs[0].name}")
        if earlier.configuration.settings.steps >= launch.configuration.settings.steps:
            return
    launches |= dict.fromkeys(names, launch)
