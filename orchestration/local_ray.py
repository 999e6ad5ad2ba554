"""Starting a Ray that listens on loopback only and contacts nothing.

Left to itself, Ray listens on every interface, finds its address by connecting to a public resolver, and asks
cloud metadata services where it runs, even with usage statistics off. Every Ray of ours starts here.
"""

from __future__ import annotations

import logging
import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import psutil

_OBJECT_STORE_BYTES = 512 * 2**20
_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this is what keeps Ray on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "",
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
    # Any free port, so that several runs can share a machine.
    "DASHBOARD_METRIC_PORT": "0",
    "AUTOSCALER_METRIC_PORT": "0",
    # Idle workers would never be used, since ours have an environment of their own.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


class LocalRay(NamedTuple):
    ours: bool
    dashboard: str | None


@contextmanager
def local_ray() -> Iterator[LocalRay]:
    """Run a local Ray, which ends with the block. If the program has a Ray already, use that."""
    with _environment(_ENVIRONMENT):
        import ray
        from ray._private import ray_constants
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    if ray.is_initialized():
        yield LocalRay(ours=False, dashboard=None)
        return
    ray_constants.ENABLE_RAY_CLUSTER = False  # it is read on import, which the program may have done before us
    with _environment(_ENVIRONMENT), ExitStack() as stack:
        tokens = AuthenticationTokenLoader.instance()  # the user's own, which `ray get-auth-token` prints
        tokens.create_token_if_missing()
        stack.enter_context(_environment({"RAY_AUTH_TOKEN": tokens.get_raw_token(ignore_auth_mode=True)}))
        private = stack.enter_context(tempfile.TemporaryDirectory(prefix="echelon-ray-"))
        Path(private, "ray_bootstrap_config.yaml").write_text("{}")  # only this file stops the metadata requests
        home = {"HOME": str(Path.home())}
        try:
            with _environment({"HOME": private, "PYTHONUSERBASE": site.getuserbase()}):
                context = ray.init(
                    address="local",
                    resources={"TPU": 0},  # or Ray would ask a metadata service
                    runtime_env={"env_vars": home},
                    object_store_memory=_OBJECT_STORE_BYTES,
                    logging_level=logging.ERROR,
                )
            (raylet,) = ray._private.worker._global_node.all_processes[ray_constants.PROCESS_TYPE_RAYLET]  # type: ignore[attr-defined]
            stack.enter_context(_sweeper(private, psutil.Process(raylet.process.pid).children()))
            yield LocalRay(ours=True, dashboard=context.dashboard_url and f"http://{context.dashboard_url}")
        finally:
            ray.shutdown()


def _sweeper(folder: str, agents: list[psutil.Process]) -> subprocess.Popen[bytes]:
    program = [sys.executable, "-P", str(Path(__file__).with_name("sweeper.py"))]
    words = [*program, folder, *(str(agent.pid) for agent in agents)]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
