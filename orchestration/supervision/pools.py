"""Sites: the places where launches run, and how much room they have."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Protocol

from echelon.core.errors import several
from echelon.core.hardware import available_memory, cores
from echelon.orchestration.config.machine import gpus
from echelon.orchestration.config.needs import collectors_for
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.ray.cluster import Cluster
from echelon.orchestration.ray.local import has_ray
from echelon.orchestration.ray.reservation import Reservation
from echelon.orchestration.supervision.active_launch import ActiveLaunch, InlineLaunch, PolledLaunch
from echelon.orchestration.supervision.launch import Launch, PlannedRun
from echelon.orchestration.training.attempt import AttemptSpec, Place
from echelon.orchestration.training.driver import ChildDriver, Driver, LocalRayDriver
from echelon.orchestration.training.placements import in_children, on_actors, on_threads

_MOST_ASKED = 16  # rooms that a cluster has not yet granted. An autoscaler grows by what they need


class Allocation(Protocol):
    """Room for one launch."""

    collectors: int  # of each run

    def ready(self) -> bool: ...

    def for_workers(self, run: PlannedRun) -> Place: ...

    def start(self, specs: Sequence[AttemptSpec]) -> ActiveLaunch: ...

    def close(self) -> None: ...


class ResourcePool(Protocol):
    on_ray: bool

    def has_room(self, launch: Launch, asked: int) -> bool:
        """Whether to ask now, while `asked` rooms are not yet ready."""

    def ask(self, launch: Launch, unfinished: int) -> Allocation:
        """`unfinished` counts the suite's runs."""


class ThisMachine:
    """A run for each core. Their workers share the cores, so that none idles while another waits for a round.

    A launch on CUDA also needs its share of a GPU, and gets the one with the least load.
    """

    def __init__(self, on_ray: bool) -> None:
        self.on_ray = on_ray
        self.whole = self.free = Resources(cores(), 0, 0.9 * available_memory())

    @cached_property
    def gpu_loads(self) -> dict[str, float]:
        """The share of each GPU that is taken. Finding them imports torch, so only launches on CUDA ask."""
        return dict.fromkeys(gpus(), 0.0)

    def has_room(self, launch: Launch, asked: int) -> bool:
        if self.free.cpus == self.whole.cpus:
            return True
        need = _total(launch, launch.collectors or 1)
        if need.gpus and min(self.gpu_loads.values()) + need.gpus > 1:
            return False
        return self.free.cpus > 0 and need.memory <= self.free.memory

    def ask(self, launch: Launch, unfinished: int) -> Allocation:
        at_once, gpu = unfinished, None
        if share := _total(launch, 1).gpus:
            gpu = min(self.gpu_loads, key=self.gpu_loads.__getitem__)
            at_once = min(unfinished, len(self.gpu_loads) * int(1 / share) * len(launch.runs))
        collectors = launch.collectors or collectors_for(launch.configuration, cores() // at_once)
        cpus = len(launch.runs) * launch.configuration.settings.threads
        # With one core to a run, actors would only add the cost of their messages.
        crowded = unfinished >= cores() and not launch.collectors and not gpu
        need = replace(_total(launch, collectors), cpus=cpus)
        return _LocalAllocation(self, launch, need, gpu, collectors, actors=self.on_ray and not crowded)

    def take(self, need: Resources, gpu: str | None) -> None:
        self.free -= replace(need, gpus=0)
        if gpu:
            self.gpu_loads[gpu] += need.gpus

    def release(self, need: Resources, gpu: str | None) -> None:
        self.free += replace(need, gpus=0)
        if gpu:
            self.gpu_loads[gpu] -= need.gpus


def _total(launch: Launch, collectors: int) -> Resources:
    """All of a launch's learners share one GPU."""
    total = sum(launch.needs(collectors).values(), Resources())
    return replace(total, gpus=min(total.gpus, 1))


class _LocalAllocation:
    def __init__(
        self, machine: ThisMachine, launch: Launch, need: Resources, gpu: str | None, collectors: int, actors: bool
    ) -> None:
        self._machine, self._launch, self._need, self.collectors = machine, launch, need, collectors
        self._gpu = gpu
        self._with_actors = actors
        machine.take(need, gpu)

    def ready(self) -> bool:
        return True

    def start(self, specs: Sequence[AttemptSpec]) -> ActiveLaunch:
        if self._machine.on_ray:
            return PolledLaunch(specs, on_actors(self._launch.configuration, self._launch.name, gpu=self._gpu), Driver)
        return PolledLaunch(specs, in_children(self._launch.configuration, self._gpu), ChildDriver)

    def for_workers(self, run: PlannedRun) -> Place:
        if self._with_actors:
            return partial(on_actors, self._launch.configuration, run.name, gpu=self._gpu)
        return partial(on_threads, self._launch.configuration)

    def close(self) -> None:
        self._machine.release(self._need, self._gpu)


class WholeMachine:
    """This machine, for a single run. With `on_ray`, that is the program's own Ray, or one that the driver starts."""

    def __init__(self, on_ray: bool) -> None:
        self.on_ray = on_ray

    def has_room(self, launch: Launch, asked: int) -> bool:
        return True

    def ask(self, launch: Launch, unfinished: int) -> Allocation:
        return _WholeMachineAllocation(launch, self.on_ray)


class _WholeMachineAllocation:
    def __init__(self, launch: Launch, on_ray: bool) -> None:
        self._experiment = launch.configuration
        self._on_ray = on_ray
        self.collectors = launch.collectors or collectors_for(self._experiment, cores())

    def ready(self) -> bool:
        return True

    def for_workers(self, run: PlannedRun) -> Place:
        return partial(on_actors, self._experiment, run.name) if self._on_ray else partial(on_threads, self._experiment)

    def start(self, specs: Sequence[AttemptSpec]) -> ActiveLaunch:
        if self._on_ray and not has_ray():
            return PolledLaunch(specs, in_children(self._experiment), LocalRayDriver)
        return InlineLaunch(specs)

    def close(self) -> None:
        return


class OnCluster:
    """Ray packs the launches, on whatever nodes it has by then. The last runs get more collectors."""

    on_ray = True

    def __init__(self, cluster: Cluster, say: Callable[[str], None] = lambda _: None) -> None:
        self._cluster = cluster
        self._say = say

    def has_room(self, launch: Launch, asked: int) -> bool:
        return asked < _MOST_ASKED

    def ask(self, launch: Launch, unfinished: int) -> Allocation:
        experiment = launch.configuration
        spare = collectors_for(experiment, int(self._cluster.size.cpus) // unfinished)
        collectors = launch.collectors or max(spare, len(experiment.method.behaviours))
        self._say(f"Waiting for room on the cluster for {several(collectors, 'collector')}.")
        return _ClusterAllocation(self._cluster, launch, collectors)


class _ClusterAllocation(Reservation):
    def __init__(self, cluster: Cluster, launch: Launch, collectors: int) -> None:
        super().__init__(cluster, launch.name, launch.needs, collectors, launch.configuration.settings.timeout_seconds)
        self._launch = launch

    def start(self, specs: Sequence[AttemptSpec]) -> ActiveLaunch:
        placement = on_actors(self._launch.configuration, self._launch.name, self.group, self.needs)
        return PolledLaunch(specs, placement, Driver)

    def for_workers(self, run: PlannedRun) -> Place:
        return partial(on_actors, self._launch.configuration, run.name, self.group, self.needs, f"{run.seed}/")
