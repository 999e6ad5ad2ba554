"""Reserving a launch's resources on a cluster."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from echelon.core.errors import RunError, several
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.ray.cluster import Cluster, NodeWait, placement_group

Needs = Callable[[int], Mapping[str, Resources]]  # by worker, for a number of collectors


class TooLarge(RunError):
    """A run does not fit on the cluster, and no nodes have come."""


@dataclass(frozen=True)
class Bundles:
    """Where in a placement group each worker is to run."""

    group: Any
    by_worker: Mapping[str, tuple[int, Resources]]  # its bundle's index, and what that holds


class Reservation:
    """A placement group with a bundle for each worker.

    It first asks for all its collectors, since an autoscaler grows by what is asked for. If the cluster is too
    small and does not grow, collectors are left out. `patience` is the longest wait for nodes, in seconds.
    """

    def __init__(self, cluster: Cluster, name: str, needs: Needs, collectors: int, patience: float) -> None:
        self._cluster = cluster
        self._name = name
        self._needs = needs
        self._patience = patience
        self._wait: NodeWait | None = None
        self._ask(collectors)

    def _ask(self, collectors: int) -> None:
        self.collectors = collectors
        self.needs = self._needs(collectors)
        self.group = placement_group(self._name, self.needs)

    def bundles(self, prefix: str = "") -> Bundles:
        """Returns each worker's bundle, by the worker's name without `prefix`."""
        numbered = enumerate(self.needs.items())
        return Bundles(self.group, {name.removeprefix(prefix): (i, resources) for i, (name, resources) in numbered})

    def ready(self) -> bool:
        """Returns whether Ray has placed the group. Raises `TooLarge` if it has waited for nodes in vain."""
        import ray

        table = ray.util.placement_group_table(self.group)
        if table["state"] == "CREATED":
            return self._cluster.admits(table["bundles_to_node_id"].values(), RunError)
        if self._cluster.fits(self.needs):
            self._wait = None  # it waits its turn behind other work
        elif not self._wait:
            self._wait = NodeWait(self._cluster, self._patience)
        elif self.collectors > 1:
            if self._wait.is_over():
                self._ask_for_fewer()
        elif self._wait.timed_out():  # it has fitted before, so nodes were lost, and they may come back
            raise TooLarge(f"{self._cluster.too_small(self._name, self.needs)}. {self._wait.outcome()}")
        return False

    def _ask_for_fewer(self) -> None:
        """Asks for the most collectors that fit, or else for one: an autoscaler ignores a group past its limits."""
        fitting = (count for count in range(self.collectors - 1, 1, -1) if self._cluster.fits(self._needs(count)))
        fewer = next(fitting, 1)
        too_small = self._cluster.too_small(self._name, self.needs)
        self._cluster.say(f"{too_small}. Asking for {several(fewer, 'collector')} instead of {self.collectors:,}.")
        self.close()
        self._ask(fewer)
        self._wait = None

    def close(self) -> None:
        import ray

        ray.util.remove_placement_group(self.group)
