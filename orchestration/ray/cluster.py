"""A Ray cluster: what fits on it, and which of its nodes see the results."""

from __future__ import annotations

import os
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from echelon.core.clock import awake
from echelon.core.errors import InputError, several
from echelon.core.storage import PARTIAL, Location
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.ray.internals import nodes_are_starting

Say = Callable[[str], None]
_JOIN_SECONDS = 20  # for a cluster that is too small to show that it grows. An autoscaler looks every 5 s
_PATIENCE_SECONDS = 600
_LOOK_SECONDS = 120


class Cluster:
    def __init__(self, out: Location | None, say: Say) -> None:
        import ray

        self._out, self.say = out, say
        self._admitted = {ray.get_runtime_context().get_node_id()}
        self._nodes: tuple[float, dict[str, Resources]] = (-1, {})
        self._starting = (-1.0, False)
        temporary = Path(ray.get_runtime_context().get_temp_dir()).resolve()
        if isinstance(out, Path) and out.is_relative_to(temporary):
            raise InputError(f"{out} is in Ray's temporary folder, which does not last; choose another --out")
        self.admits(self.nodes(), InputError)

    def nodes(self) -> dict[str, Resources]:
        """What each live node has in all, up to a second ago."""
        import ray

        if time.monotonic() - self._nodes[0] > 1:
            live = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            self._nodes = time.monotonic(), {node: _need(resources) for node, resources in live.items()}
        return self._nodes[1]

    @property
    def size(self) -> Resources:
        return sum(self.nodes().values(), Resources())

    def expects_nodes(self) -> bool:
        """Whether an autoscaler is starting nodes, up to a second ago. A cluster without CPUs is of use only if so."""
        if not self.size.cpus:
            return True
        if time.monotonic() - self._starting[0] > 1:
            self._starting = time.monotonic(), nodes_are_starting()
        return self._starting[1]

    def fits(self, needs: Mapping[str, Resources]) -> bool:
        """Whether the workers would fit on the nodes if nothing else ran there."""
        free = sorted(self.nodes().values(), key=lambda node: node.gpus)
        for need in sorted(needs.values(), key=lambda need: (need.gpus, need.cpus, need.memory), reverse=True):
            if (place := next((i for i, node in enumerate(free) if need <= node), None)) is None:
                return False
            free[place] -= need
        return True

    def check_fits(
        self, runs: Sequence[tuple[str, Mapping[str, Resources]]], patience: float = _PATIENCE_SECONDS
    ) -> None:
        """Ask for room for each run that is too large, and refuse it unless nodes join within `patience` seconds."""
        for name, needs in runs:
            if not self.fits(needs):
                self._grow_for(name, needs, patience)

    def _grow_for(self, name: str, needs: Mapping[str, Resources], patience: float) -> None:
        import ray

        demand = placement_group(name, needs)
        try:
            self.say(f"{self.too_small(name, needs)}. Waiting for nodes to join.")
            wait = NodeWait(self, patience)
            while not self.fits(needs):
                if wait.is_over():
                    raise InputError(f"{self.too_small(name, needs)}. {wait.outcome()}")
                time.sleep(0.2)
        finally:
            ray.util.remove_placement_group(demand)

    def too_small(self, name: str, needs: Mapping[str, Resources]) -> str:
        total, nodes = sum(needs.values(), Resources()), several(len(self.nodes()), "node")
        return f"{name} needs {total}, and does not fit on the cluster's {nodes} with {self.size}"

    def admits(self, nodes: Iterable[str], refusal: type[Exception]) -> bool:
        """Whether all these nodes have answered. Each new one is asked whether it sees where the results go."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        if not (new := set(nodes) - self._admitted):
            return True
        here = Path.cwd()
        with _marked(self._out, refusal) as mark:
            look = ray.remote(num_cpus=0)(lambda: (not mark or mark.exists(), socket.gethostname()))
            asked = {
                node: look.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False)).remote()
                for node in new
            }
            for node, answer in asked.items():
                try:
                    sees, host = ray.get(answer, timeout=_LOOK_SECONDS)
                except (ray.exceptions.RuntimeEnvSetupError, ray.exceptions.RayTaskError) as error:
                    raise refusal(f"a node cannot run this job: {error}") from error
                except ray.exceptions.RayError:  # the node is gone, or is asked again before it gets work
                    continue
                if not sees:
                    raise refusal(
                        f"node {host} does not see {self._out}, so results would be stranded on single nodes; "
                        "give --out a folder that all nodes share, or a store such as s3://bucket/study"
                    )
                self._admitted.add(node)
        os.chdir(here)  # a node that shares Ray's temporary folder with this one has unpacked the job's folder anew
        return new <= self._admitted


class NodeWait:
    """A wait for nodes to join. It lasts while the cluster shows signs of growing, and at most `patience` seconds."""

    def __init__(self, cluster: Cluster, patience: float) -> None:
        self._cluster = cluster
        self._patience = patience
        self._seen = set(cluster.nodes())
        self._began = self._last_sign = awake()

    def is_over(self) -> bool:
        joined = self._cluster.nodes().keys() - self._seen
        self._seen |= joined
        if joined or self._cluster.expects_nodes():
            self._last_sign = awake()
        return self.timed_out() or awake() - self._last_sign > _JOIN_SECONDS

    def outcome(self) -> str:
        """Why it is over, and what to do."""
        if self.timed_out():
            return (
                f"No node with room for it joined in {self._patience:g} s: "
                "add nodes, or if they are slow to start, raise timeout_seconds"
            )
        return (
            f"No node has joined or begun to start for {_JOIN_SECONDS} s: "
            "add nodes, or check the autoscaler's limits and the size of its nodes"
        )

    def timed_out(self) -> bool:
        return awake() - self._began > self._patience


def placement_group(name: str, needs: Mapping[str, Resources]) -> Any:
    """Ask for a bundle for each worker. Until they are placed, an autoscaler sees them as demand."""
    import ray

    amounts = ({"CPU": n.cpus, "GPU": n.gpus, "memory": round(n.memory)} for n in needs.values())
    bundles = [{kind: amount for kind, amount in bundle.items() if amount} for bundle in amounts]
    return ray.util.placement_group(bundles, "PACK", f"{name}/{uuid.uuid4().hex[:6]}")


@contextmanager
def _marked(out: Location | None, refusal: type[Exception]) -> Iterator[Path | None]:
    """A new file in a folder of results, which leaves no trace."""
    if not isinstance(out, Path):
        yield None
        return
    mark = out / f".{uuid.uuid4().hex}{PARTIAL}"
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    try:
        out.mkdir(parents=True, exist_ok=True)
        mark.touch()
    except OSError as error:
        raise refusal(f"cannot write to {out}: {error.strerror}") from error
    try:
        yield mark
    finally:
        mark.unlink()
        with suppress(OSError):  # another job is using it by now
            for folder in made:
                folder.rmdir()


def _need(resources: Mapping[str, float]) -> Resources:
    return Resources(*(resources.get(kind, 0) for kind in ("CPU", "GPU", "memory")))
