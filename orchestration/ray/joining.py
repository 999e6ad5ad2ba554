"""Joining a Ray cluster as a driver."""

from __future__ import annotations

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from echelon.core.environment import environment
from echelon.core.errors import InputError
from echelon.core.storage import Location
from echelon.orchestration.ray import internals as ray_internals
from echelon.orchestration.ray.cluster import Cluster, Say
from echelon.orchestration.ray.internals import LOOPBACK, QUIET
from echelon.orchestration.ray.local import connect, is_loopback

_ANSWER_SECONDS = 5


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
        address = address if address != "auto" else ray_internals.address_on_this_machine() or ""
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
    """Whether all nodes are. A driver that joins such a cluster keeps to loopback too."""
    try:
        hosts = ray_internals.node_addresses(address, _ANSWER_SECONDS)
    except Exception as error:
        raise InputError(
            f"cannot join the Ray cluster at {address}; is that its head's port, and RAY_AUTH_TOKEN its token? {error}"
        ) from error
    return all(map(is_loopback, hosts))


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
