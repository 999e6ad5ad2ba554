"""Sites: the places where launches run, and how much room they have."""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import partial
from typing import Protocol

import psutil

from ..attempts import Place
from ..cluster import Cluster
from ..needs import Need, collectors_for, cores
from ..placement import Placement
from ..places import in_children, on_actors, on_threads
from ..reservation import Reservation
from .planned import Launch, PlannedRun

_MOST_ASKED = 16  # rooms that a cluster has not yet granted. An autoscaler grows by what they need


class Room(Protocol):
    """Room for one launch."""

    collectors: int  # of each run

    def ready(self) -> bool: ...

    def for_driver(self) -> AbstractContextManager[Placement]: ...

    def for_workers(self, run: PlannedRun) -> Place: ...

    def close(self) -> None: ...


class Site(Protocol):
    on_ray: bool

    def has_room(self, launch: Launch, asked: int) -> bool:
        """Whether to ask now, while `asked` rooms are not yet ready."""

    def ask(self, launch: Launch, unfinished: int) -> Room:
        """`unfinished` counts the suite's runs."""


class ThisMachine:
    """A run for each core. Their workers share the cores, so that none idles while another waits for a round."""

    def __init__(self, on_ray: bool) -> None:
        self.on_ray = on_ray
        self.whole = self.free = Need(cores(), 0, 0.9 * psutil.virtual_memory().available)

    def has_room(self, launch: Launch, asked: int) -> bool:
        fits = self.free.cpus > 0 and _memory(launch, launch.collectors or 1) <= self.free.memory
        return fits or self.free.cpus == self.whole.cpus

    def ask(self, launch: Launch, unfinished: int) -> Room:
        collectors = launch.collectors or collectors_for(launch.configuration, cores() // unfinished)
        cpus = len(launch.runs) * launch.configuration.settings.threads
        # With one core to a run, actors would only add the cost of their messages.
        crowded = unfinished >= cores() and not launch.collectors and launch.configuration.settings.device == "cpu"
        need = Need(cpus, 0, _memory(launch, collectors))
        return _LocalRoom(self, launch, need, collectors, actors=self.on_ray and not crowded)


def _memory(launch: Launch, collectors: int) -> float:
    return sum(need.memory for need in launch.needs(collectors).values())


class _LocalRoom:
    def __init__(self, machine: ThisMachine, launch: Launch, need: Need, collectors: int, actors: bool) -> None:
        self._machine, self._launch, self._need, self.collectors = machine, launch, need, collectors
        self._with_actors = actors
        machine.free -= need

    def ready(self) -> bool:
        return True

    def for_driver(self) -> AbstractContextManager[Placement]:
        experiment = self._launch.configuration
        return on_actors(experiment, self._launch.name) if self._machine.on_ray else in_children(experiment)

    def for_workers(self, run: PlannedRun) -> Place:
        experiment = self._launch.configuration
        return partial(on_actors, experiment, run.name) if self._with_actors else partial(on_threads, experiment)

    def close(self) -> None:
        self._machine.free += self._need


class OnCluster:
    """Ray packs the launches, on whatever nodes it has by then. The last runs get more collectors."""

    on_ray = True

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def has_room(self, launch: Launch, asked: int) -> bool:
        return asked < _MOST_ASKED

    def ask(self, launch: Launch, unfinished: int) -> Room:
        experiment = launch.configuration
        spare = collectors_for(experiment, int(self._cluster.size.cpus) // unfinished)
        collectors = launch.collectors or max(spare, len(experiment.method.behaviours))
        return _ClusterRoom(self._cluster, launch, collectors)


class _ClusterRoom(Reservation):
    def __init__(self, cluster: Cluster, launch: Launch, collectors: int) -> None:
        super().__init__(cluster, launch.name, launch.needs, collectors, launch.configuration.settings.timeout_seconds)
        self._launch = launch

    def for_driver(self) -> AbstractContextManager[Placement]:
        return on_actors(self._launch.configuration, self._launch.name, self.group, self.needs)

    def for_workers(self, run: PlannedRun) -> Place:
        return partial(on_actors, self._launch.configuration, run.name, self.group, self.needs, f"{run.seed}/")
