"""A Ray cluster: what fits on it, and which of its nodes see the results."""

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
_ANSWER_SECONDS = 120  # for a new node to say whether it sees the results
_FRESH_SECONDS = 1  # for which an answer from Ray is used again
_POLL_SECONDS = 0.2


class Cluster:
    """The cluster that this process has joined, whose nodes must all see `out`. Its facts are up to a second old."""

    def __init__(self, out: Location | None, say: Say) -> None:
        import ray

        self.say = say
        self._out = out
        self._admitted = {ray.get_runtime_context().get_node_id()}
        self._live_nodes = _Recent(_live_nodes)
        self._nodes_are_starting = _Recent(nodes_are_starting)
        temporary = Path(ray.get_runtime_context().get_temp_dir()).resolve()
        if isinstance(out, Path) and out.is_relative_to(temporary):
            raise InputError(f"{out} is in Ray's temporary folder, which does not last; choose another --out")
        self.admits(self.nodes(), InputError)

    def nodes(self) -> dict[str, Resources]:
        """Returns what each live node has in all, by its id."""
        return self._live_nodes.get()

    @property
    def size(self) -> Resources:
        return sum(self.nodes().values(), Resources())

    def expects_nodes(self) -> bool:
        """Returns whether an autoscaler is starting nodes. One is assumed for a cluster that has no CPUs at all."""
        return not self.size.cpus or self._nodes_are_starting.get()

    def fits(self, needs: Mapping[str, Resources]) -> bool:
        """Returns whether the workers would fit on the nodes if nothing else ran there."""
        free = sorted(self.nodes().values(), key=lambda node: node.gpus)  # nodes with GPUs are filled last
        largest_first = sorted(
            needs.values(), key=lambda worker: (worker.gpus, worker.cpus, worker.memory), reverse=True
        )
        for worker in largest_first:
            index = next((i for i, node in enumerate(free) if worker <= node), None)
            if index is None:
                return False
            free[index] -= worker
        return True

    def check_fits(
        self, runs: Sequence[tuple[str, Mapping[str, Resources]]], patience: float = _PATIENCE_SECONDS
    ) -> None:
        """Asks for nodes for each run that is too large, and refuses it unless they join within `patience` seconds."""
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
                time.sleep(_POLL_SECONDS)
        finally:
            ray.util.remove_placement_group(demand)

    def too_small(self, name: str, needs: Mapping[str, Resources]) -> str:
        """Returns the message for a launch that does not fit."""
        total = sum(needs.values(), Resources())
        nodes = several(len(self.nodes()), "node")
        return f"{name} needs {total}, and does not fit on the cluster's {nodes} with {self.size}"

    def admits(self, nodes: Iterable[str], refusal: type[Exception]) -> bool:
        """Returns whether all these nodes have said that they see the results. Raises `refusal` if one does not."""
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        new = set(nodes) - self._admitted
        if not new:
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
                    sees, host = ray.get(answer, timeout=_ANSWER_SECONDS)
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
        self._began = awake()
        self._last_sign = self._began

    def is_over(self) -> bool:
        joined = self._cluster.nodes().keys() - self._seen
        self._seen |= joined
        if joined or self._cluster.expects_nodes():
            self._last_sign = awake()
        return self.timed_out() or awake() - self._last_sign > _JOIN_SECONDS

    def outcome(self) -> str:
        """Returns why it is over, and what to do."""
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
    """Asks for a bundle for each worker. Until they are placed, an autoscaler sees them as demand."""
    import ray

    bundles = [_bundle(resources) for resources in needs.values()]
    return ray.util.placement_group(bundles, "PACK", f"{name}/{uuid.uuid4().hex[:6]}")


@contextmanager
def _marked(out: Location | None, refusal: type[Exception]) -> Iterator[Path | None]:
    """Puts a file in the folder of results for nodes to look for, and leaves no trace. A store needs none."""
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


def _bundle(resources: Resources) -> dict[str, float]:
    amounts = {"CPU": resources.cpus, "GPU": resources.gpus, "memory": round(resources.memory)}
    return {kind: amount for kind, amount in amounts.items() if amount}


def _live_nodes() -> dict[str, Resources]:
    import ray

    live = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
    return {node: Resources(has.get("CPU", 0), has.get("GPU", 0), has.get("memory", 0)) for node, has in live.items()}


class _Recent[T]:
    """The answer to a question for Ray, which is asked at most once a second however often it is polled."""

    def __init__(self, ask: Callable[[], T]) -> None:
        self._ask = ask
        self._asked_at: float | None = None

    def get(self) -> T:
        now = time.monotonic()
        if self._asked_at is None or now - self._asked_at > _FRESH_SECONDS:
            self._answer = self._ask()
            self._asked_at = now
        return self._answer
