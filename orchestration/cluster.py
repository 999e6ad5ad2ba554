"""A Ray cluster: what fits on it, and which of its nodes see the results."""

from __future__ import annotations

import os
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..runs.errors import InputError, several
from ..runs.stores import PARTIAL, Location
from .needs import Need

Say = Callable[[str], None]
_JOIN_SECONDS = 20  # for nodes to join a cluster that is too small and has no autoscaler
_LOOK_SECONDS = 120


class Cluster:
    def __init__(self, out: Location | None, say: Say) -> None:
        import ray

        self._out, self.say = out, say
        self._admitted = {ray.get_runtime_context().get_node_id()}
        self._nodes: tuple[float, dict[str, Need]] = (-1, {})
        temporary = Path(ray._private.worker._global_node.get_temp_dir_path()).resolve()  # type: ignore[attr-defined]
        if isinstance(out, Path) and out.is_relative_to(temporary):
            raise InputError(f"{out} is in Ray's temporary folder, which does not last; choose another --out")
        self.admits(self.nodes(), InputError)

    def nodes(self) -> dict[str, Need]:
        """What each live node has in all, up to a second ago."""
        import ray

        if time.monotonic() - self._nodes[0] > 1:
            live = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
            self._nodes = time.monotonic(), {node: _need(resources) for node, resources in live.items()}
        return self._nodes[1]

    @property
    def size(self) -> Need:
        return sum(self.nodes().values(), Need())

    def fits(self, needs: Mapping[str, Need]) -> bool:
        """Whether the workers would fit on the nodes if nothing else ran there."""
        free = sorted(self.nodes().values(), key=lambda node: node.gpus)
        for need in sorted(needs.values(), key=lambda need: (need.gpus, need.cpus, need.memory), reverse=True):
            if (place := next((i for i, node in enumerate(free) if need <= node), None)) is None:
                return False
            free[place] -= need
        return True

    def check_fits(self, runs: Sequence[tuple[str, Mapping[str, Need]]]) -> None:
        """Refuse runs that are too large, unless an autoscaler can make room or nodes join soon."""
        import ray

        most = _need(ray._private.state.state.get_max_resources_from_cluster_config() or {})
        deadline, told = time.monotonic() + _JOIN_SECONDS, False
        for name, needs in runs:
            total = sum(needs.values(), Need())
            while not (self.fits(needs) or Need(total.cpus, total.gpus) <= most):
                if time.monotonic() > deadline:
                    raise InputError(self.too_small(name, needs))
                if not told:
                    told = True
                    self.say(f"{self.too_small(name, needs)}. Waiting {_JOIN_SECONDS} s for nodes to join.")
                time.sleep(0.5)

    def too_small(self, name: str, needs: Mapping[str, Need]) -> str:
        total, nodes = sum(needs.values(), Need()), several(len(self.nodes()), "node")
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


def _need(resources: Mapping[str, float]) -> Need:
    return Need(*(resources.get(kind, 0) for kind in ("CPU", "GPU", "memory")))
