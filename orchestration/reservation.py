"""Reserving room on a cluster."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ..runs.errors import RunError
from .cluster import Cluster
from .needs import Need

Needs = Callable[[int], Mapping[str, Need]]  # by worker, for a number of collectors


class TooLarge(RunError):
    """A run does not fit on the cluster, and no nodes have come."""


class Reservation:
    """A placement group with a bundle for each worker. Collectors are left out until it fits the cluster."""

    def __init__(self, cluster: Cluster, name: str, needs: Needs, collectors: int, patience: float) -> None:
        self._cluster, self._name, self._needs, self._patience = cluster, name, needs, patience
        self.collectors, self._fitted = collectors, time.monotonic()
        self.group: Any = None
        self._ask()

    def _ask(self) -> None:
        import ray

        fitting = (n for n in range(self.collectors, 1, -1) if self._cluster.fits(self._needs(n)))
        self.collectors = next(fitting, 1)
        self.needs = self._needs(self.collectors)
        amounts = ({"CPU": n.cpus, "GPU": n.gpus, "memory": round(n.memory)} for n in self.needs.values())
        bundles = [{kind: amount for kind, amount in bundle.items() if amount} for bundle in amounts]
        self.group = ray.util.placement_group(bundles, "PACK", f"{self._name}/{uuid.uuid4().hex[:6]}")

    def ready(self) -> bool:
        import ray

        table = ray.util.placement_group_table(self.group)
        if table["state"] == "CREATED":
            return self._cluster.admits(table["bundles_to_node_id"].values(), RunError)
        if self._cluster.fits(self.needs):
            self._fitted = time.monotonic()  # it waits its turn behind other work
        elif self.collectors > 1:
            self.close()
            self._ask()
        elif time.monotonic() - self._fitted > self._patience:
            raise TooLarge(self._cluster.too_small(self._name, self.needs))
        return False

    def close(self) -> None:
        import ray

        ray.util.remove_placement_group(self.group)
