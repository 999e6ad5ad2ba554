"""Finding which of a suite's runs are new, done, or cannot be trained in their folders."""

import time
from collections.abc import Sequence
from dataclasses import replace

from echelon.core.errors import InputError, may_pass
from echelon.core.storage import Location, each, names
from echelon.orchestration.config.naming import stored_name
from echelon.orchestration.supervision.launch import Launch, PlannedRun
from echelon.runs.folder import RunFolder

_TRIES = 3
_RETRY_SECONDS = 0.5


def under_stored_names(launches: Sequence[Launch], out: Location) -> list[Launch]:
    """Returns the launches, with the names that earlier releases gave to those of their runs that `out` holds."""
    has_own_method = any(launch.configuration.recipe.sources for launch in launches)
    present = names(out) if has_own_method else []

    def renamed(run: PlannedRun) -> PlannedRun:
        return replace(run, name=stored_name(run.name, run.configuration, out, present, **run.per_seed))

    return [replace(launch, runs=tuple(map(renamed, launch.runs))) for launch in launches]


class Survey:
    """What the folder `out` holds of some launches' runs. Making one writes nothing."""

    def __init__(self, launches: Sequence[Launch], out: Location) -> None:
        if out.is_file():
            raise InputError(f"{out} is a file, and --out takes a folder")
        self.out = out
        self.runs = [run for launch in launches for run in launch.runs]
        self.done: set[str] = set()
        self.refusals: dict[str, str] = {}  # by run, why it cannot be trained in its folder
        self._launches = launches
        self._without_folder: list[PlannedRun] = []
        each(self._look_at, self.runs, at=out)

    def folder_of(self, run: PlannedRun) -> RunFolder:
        return RunFolder(self.out / run.name)

    @property
    def left(self) -> list[Launch]:
        """The launches, without the runs that are done or refused."""
        settled = self.done | self.refusals.keys()
        launches = []
        for launch in self._launches:
            runs = tuple(run for run in launch.runs if run.name not in settled)
            if runs:
                launches.append(replace(launch, runs=runs))
        return launches

    def check_any_can_run(self) -> None:
        """Raises `InputError` if every run is refused. Otherwise a bad folder fails only its own run."""
        if self.refusals and not (self.left or self.done):
            raise InputError(self.refusals[min(self.refusals)])

    def create_folders(self) -> None:
        """Makes a folder for each new run, so that `echelon status` lists it while it waits."""
        each(self._create, self._without_folder, at=self.out)
        self.check_any_can_run()

    def _look_at(self, run: PlannedRun) -> None:
        folder = self.folder_of(run)
        try:
            if not folder.config():
                self._without_folder.append(run)
            elif run.is_done(folder):
                self.done.add(run.name)
            elif run.missing_copies(folder):  # a crash came between two files
                self._without_folder.append(run)
        except InputError as error:
            self.refusals[run.name] = str(error)
        except OSError:
            self._without_folder.append(run)  # which is checked again, and the store may answer by then

    def _create(self, run: PlannedRun) -> None:
        folder = self.folder_of(run)
        for tries_left in reversed(range(_TRIES)):
            try:
                run.create(folder)  # unless another job has
                return
            except (InputError, OSError) as error:
                if not (tries_left and may_pass(error.__cause__ or error)):
                    self.refusals[run.name] = str(error)
                    return
                time.sleep(_RETRY_SECONDS)
