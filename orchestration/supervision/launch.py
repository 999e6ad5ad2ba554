"""A run that is to be trained, and the runs that start together."""

import shlex
from dataclasses import dataclass
from typing import Any

from echelon.core.data_file import given_files
from echelon.core.errors import InputError
from echelon.core.storage import Location, names, write
from echelon.orchestration.config.experiment import Experiment
from echelon.orchestration.config.naming import differences
from echelon.orchestration.config.needs import WORKER_BYTES, worker_needs
from echelon.orchestration.config.population import split_off_driver
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.training.driver import DRIVER
from echelon.runs.cleanup import has_lost_replay, pruned_message
from echelon.runs.folder import RunFolder
from echelon.runs.status import saved_status


@dataclass(frozen=True)
class PlannedRun:
    """One seed of a configuration. A suite may have thousands, so its own `Experiment` is built only at need."""

    name: str  # of its folder
    configuration: Experiment  # which the seeds share
    seed: int
    slot: int  # its place in a population, or 0

    @property
    def per_seed(self) -> dict[str, Any]:
        """The settings in which it differs from its configuration."""
        return {"seed": self.seed, "population_slot": self.slot}

    def experiment(self) -> Experiment:
        """Returns the configuration with this run's seed."""
        settings = self.configuration.settings
        if (settings.seed, settings.population_slot) == (self.seed, self.slot):
            return self.configuration
        return self.configuration.with_settings(**self.per_seed)

    def config(self) -> dict[str, Any]:
        """Returns what its run.json records."""
        config = self.configuration.config()
        return config | {"settings": config["settings"] | self.per_seed}

    def missing_copies(self, folder: RunFolder) -> dict[Location, bytes]:
        """Returns what the folder lacks of its copies of the files that the settings name."""
        copies: dict[Location, bytes] = {}
        for key, content in given_files(self.configuration.settings).items():
            there = names(folder.path / key)
            copies |= {folder.path / key / name: part for name, part in content.files().items() if name not in there}
        return copies

    def create(self, folder: RunFolder) -> None:
        """Writes run.json and the copies of the settings' files, as far as the folder lacks them."""
        if not self.stored_config(folder):
            folder.create(self.config())
        try:
            for path, content in self.missing_copies(folder).items():
                write(path, content, inside=folder.path)
        except OSError as error:
            raise InputError(f"cannot write to {folder.path}: {error.strerror or error}") from error

    def stored_config(self, folder: RunFolder) -> dict[str, Any] | None:
        """Returns the config in the run's folder, or None if the folder is free. Another experiment is refused."""
        stored = folder.config()
        differing = differences(self.configuration, stored, **self.per_seed) if stored else {}
        if not differing:
            return stored
        advice = "Choose another --out"
        if not differing.keys() & {"method", "task", "seed"}:  # a default may have changed since it began
            advice += f", or go on with its own settings: echelon resume {shlex.quote(str(folder.path))}"
        raise InputError(f"{folder.path} holds another experiment: {'; '.join(differing.values())}. {advice}")

    def is_done(self, folder: RunFolder) -> bool:
        """Returns whether the folder has all the run's steps. Raises `InputError` if it never could have."""
        stored = self.stored_config(folder)
        if stored is None:
            return False
        status = saved_status(folder, stored)
        steps = self.configuration.settings.steps
        if not status.progress.has_finished(steps) and has_lost_replay(folder):
            raise InputError(pruned_message(folder))
        return status.reached(steps)


@dataclass(frozen=True)
class Launch:
    """Runs that start together under one driver: a single one, or the seeds of a population."""

    runs: tuple[PlannedRun, ...]
    collectors: int | None  # of each run; with None, the resource pool chooses
    shards: int

    @property
    def name(self) -> str:
        first, *others = self.runs
        return f"{first.name}+{len(others)}" if others else first.name

    @property
    def configuration(self) -> Experiment:
        return self.runs[0].configuration

    def needs(self, collectors: int) -> dict[str, Resources]:
        """Returns the resources of the driver, and of each worker under the name "SEED/WORKER"."""
        workers = worker_needs(self.configuration, collectors, self.shards)
        in_driver, workers = split_off_driver(self.configuration, workers)
        needs = {DRIVER: Resources(memory=WORKER_BYTES) + in_driver}
        for run in self.runs:
            needs |= {f"{run.seed}/{name}": resources for name, resources in workers.items()}
        return needs
