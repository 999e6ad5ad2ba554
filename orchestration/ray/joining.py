"""Joining a Ray cluster as a driver."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from echelon.core.environment import environment
from echelon.core.errors import InputError
from echelon.core.storage import Location, Where, absolute, locate
from echelon.orchestration.ray import internals as ray_internals
from echelon.orchestration.ray.cluster import Cluster, Say
from echelon.orchestration.ray.internals import LOOPBACK, QUIET
from echelon.orchestration.ray.local import connect, is_loopback

_ANSWER_SECONDS = 5


def in_ray_job() -> bool:
    """Returns whether this process was started through Ray's Jobs API."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def chosen_address(address: str | None, in_process: bool) -> str | None:
    """Returns the cluster to join, or None to stay on this machine. A Ray job uses the cluster that it runs on."""
    if address and in_process:
        raise InputError("--address and --in-process contradict each other; give one")
    return address or ("auto" if in_ray_job() and not in_process else None)


def results_location(out: Where | None, default: Where) -> Location:
    """Returns the absolute location that `--out` names. In a Ray job, it must be one that outlasts the job."""
    return lasting_location(out) if in_ray_job() else absolute(locate(out or default))


def lasting_location(out: Where | None) -> Location:
    """Returns where a Ray job's results go, or refuses a folder that would be lost with the job's temporary one."""
    if not out or not ("://" in str(out) or str(out).startswith("/")):
        raise InputError(
            "a job runs in a temporary folder on one node, so it needs --out with a store such as s3://bucket/study, "
            "or with the absolute path of a folder that all nodes share"
        )
    return absolute(locate(out))


@contextmanager
def joined(address: str, title: str, out: Location | None, say: Say) -> Iterator[Cluster]:
    """Makes this process a driver on the cluster whose head is at HOST:PORT, or on this machine's with "auto"."""
    if address == "auto":
        address = os.environ.get("RAY_ADDRESS", address)
    with environment({"RAY_AUTH_MODE": os.environ.get("RAY_AUTH_MODE", "token"), **QUIET}):
        import ray

        if ray.is_initialized():
            yield Cluster(out, say)
            return
        if address == "auto":
            address = ray_internals.address_on_this_machine() or ""
        _check_answers(address)
        loopback = _on_loopback(address)
        if loopback:
            ray_internals.keep_to_loopback()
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
    """Returns whether all nodes listen on loopback. A driver that joins such a cluster keeps to loopback too."""
    try:
        hosts = ray_internals.node_addresses(address, _ANSWER_SECONDS)
    except Exception as error:
        raise InputError(
            f"cannot join the Ray cluster at {address}; is that its head's port, and RAY_AUTH_TOKEN its token? {error}"
        ) from error
    return all(map(is_loopback, hosts))


def _check_answers(address: str) -> None:
    """Refuses an address at which nothing answers. Ray itself would try it for minutes."""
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
