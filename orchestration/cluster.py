"""Joining a Ray cluster, and reserving room on it."""

from __future__ import annotations

import os
import socket
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ..runs.errors import InputError, RunError, several
from ..runs.stores import PARTIAL, Location
from .local_ray import LOOPBACK, QUIET, connect, environment
from .needs import Need

Needs = Callable[[int], Mapping[str, Need]]  # by worker, for a number of collectors
Say = Callable[[str], None]
_JOIN_SECONDS = 20  # for nodes to join a cluster that is too small and has no autoscaler
_ANSWER_SECONDS = 5
_LOOK_SECONDS = 120


class TooLarge(RunError):
    """A run does not fit on the cluster, and no nodes have come."""


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def chosen_address(address: str | None, in_process: bool) -> str | None:
    """A Ray job uses the cluster that it runs on."""
    if address and in_process:
        raise InputError("--address and --in-process contradict each other; give one")
    return address or ("auto" if in_ray_job() and not in_process else None)


def check_lasting(out: object) -> None:
    """Refuse a Ray job whose results would be lost with its temporary folder."""
    if not out or not ("://" in str(out) or str(out).startswith("/")):
        raise InputError(
            "a job runs in a temporary folder on one node, so it needs --out with a store such as s3://bucket/study, "
            "or with the absolute path of a folder that all nodes share"
        )


@contextmanager
def joined(address: str, title: str, out: Location | None, say: Say) -> Iterator[Cluster]:
    """Be a driver on the cluster whose head is at HOST:PORT, or on this machine's with "auto"."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS", address)
    with environment({"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"), **QUIET}):
        import ray

        if ray.is_initialized():
            yield Cluster(out, say)
            return
        address = address if address != "auto" else ray._private.services.find_bootstrap_address(None) or ""
        _check_answers(address)
        loopback = _on_loopback(address)
        ray._private.ray_constants.ENABLE_RAY_CLUSTER &= not loopback
        with environment({"RAY_ADDRESS": address, **(LOOPBACK if loopback else {})}):
            try:
                connect(address, title)
            except Exception as error:
                raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
            try:
                yield Cluster(out, say)
            finally:
                ray.shutdown()


def _on_loopback(address: str) -> bool:
    """Whether all nodes are. A driver that joins such a cluster keeps to loopback too."""
    from ray._raylet import GcsClient  # type: ignore[attr-defined]

    try:
        nodes = GcsClient(address=address).get_all_node_info(timeout=_ANSWER_SECONDS).values()
    except Exception as error:
        raise InputError(f"cannot join the Ray cluster at {address}; is RAY_AUTH_TOKEN its token? {error}") from error
    return all(node.node_manager_address.startswith(("127.", "::1")) for node in nodes)


def _check_answers(address: str) -> None:
    """Ray itself would try a wrong address for minutes."""
    if not address:
        raise InputError("no Ray cluster runs on this machine; start one, or leave out --address")
    if "://" in address:
        raise InputError(f"--address takes the HOST:PORT of Ray's head here; to use {address}, run `echelon submit`")
    try:
        head = urlsplit(f"//{address}")
        if not (head.hostname and head.port):
            raise ValueError("it should be HOST:PORT")
        socket.create_connection((head.hostname, head.port), _ANSWER_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(f"no Ray cluster answers at {address}: {error}") from error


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


def _need(resources: Mapping[str, float]) -> Need:
    return Need(*(resources.get(kind, 0) for kind in ("CPU", "GPU", "memory")))
