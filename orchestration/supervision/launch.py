"""A run that is to be trained, and the runs that start together."""

from __future__ import annotations

import shlex
from dataclasses import dataclass, replace
from typing import Any

from echelon.core.errors import InputError
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.naming import differences
from echelon.orchestration.config.needs import WORKER_BYTES, worker_needs
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.training.driver import DRIVER
from echelon.runs.cleanup import pruned_message
from echelon.runs.folder import RunFolder
from echelon.runs.status import saved_status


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
        if stored and (differing := differences(self.configuration, stored, **self.own)):
            cure = "Choose another --out"
            if not differing.keys() & {"method", "task", "seed"}:  # a default may have changed since it began
                cure += f", or go on with its own settings: echelon resume {shlex.quote(str(folder.path))}"
            raise InputError(f"{folder.path} holds another experiment: {'; '.join(differing.values())}. {cure}")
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

    def needs(self, collectors: int) -> dict[str, Resources]:
        """By "SEED/WORKER". A population's learners live in the driver."""
        crew, driver = worker_needs(self.configuration, collectors, self.shards), Resources(memory=WORKER_BYTES)
        if self.configuration.settings.population_size > 1:
            driver = sum((crew.pop(name) for name in list(crew) if name.startswith("learner-")), driver)
            driver = replace(driver, gpus=min(driver.gpus, 1))
        return {DRIVER: driver} | {f"{run.seed}/{name}": need for run in self.runs for name, need in crew.items()}
