"""Starting a Ray that listens on loopback only and contacts nothing.

Left to itself, Ray listens on every interface, finds its address by connecting to a public resolver, and asks
cloud metadata services where it runs, even with usage statistics off. Every Ray of ours starts here.
"""

from __future__ import annotations

import logging
import os
import shutil
import site
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from ..runs.errors import RunError

_LOG_BYTES = 10**7
_OBJECT_STORE_BYTES = 512 * 2**20
NO_PROBES = {"TPU": 0.0}  # a node's resources, without which Ray would ask a metadata service
LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # on any system, this is what keeps Ray on loopback
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
_ENVIRONMENT = {
    **LOOPBACK,
    **QUIET,
    "RAY_GRAFANA_HOST": "DISABLED",
    "RAY_AUTH_MODE": "token",
    "RAY_COLOR_PREFIX": "0",  # Ray colours what workers print even in a log
    # Any free port, so that several runs can share a machine.
    "DASHBOARD_METRIC_PORT": "0",
    "AUTOSCALER_METRIC_PORT": "0",
    # Idle workers would never be used, since ours have an environment of their own.
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
}


def has_ray() -> bool:
    """Whether the program is a Ray driver already."""
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


@contextmanager
def local_ray(title: str = "", say: Callable[[str], None] = lambda _: None) -> Iterator[None]:
    """Run a local Ray, which ends with the block. If the program has a Ray already, use that."""
    if has_ray():
        yield
        return
    logs = Path(os.environ.get("RAY_TMPDIR") or tempfile.gettempdir())
    if logs.exists() and shutil.disk_usage(logs).free < _LOG_BYTES:  # Ray would wait half a minute, and not say why
        raise RunError(f"Ray needs room for its logs in {logs}, which is full; RAY_TMPDIR names another folder")
    with kept_local() as private, ExitStack() as stack:
        import ray

        home = {"HOME": str(Path.home())}
        try:
            with private_home(private):
                context = connect(
                    "local",
                    title,
                    resources=NO_PROBES,
                    runtime_env={"env_vars": home},
                    object_store_memory=_OBJECT_STORE_BYTES,
                )
            (raylet,) = ray._private.worker._global_node.all_processes["raylet"]  # type: ignore[attr-defined]
            stack.enter_context(_sweeper(private, psutil.Process(raylet.process.pid).children()))
            if context.dashboard_url:
                say(f"Ray dashboard: http://{context.dashboard_url} (`ray get-auth-token` prints its token)")
            yield
        finally:
            ray.shutdown()


def connect(address: str, title: str, **options: Any) -> Any:
    """`ray.init`, as a job with this title. Ray would publish the command line, which may hold a password."""
    from unittest.mock import patch

    import ray

    with patch("ray._private.utils.get_entrypoint_name", lambda: f"echelon {title}"):
        config = ray.job_config.JobConfig(metadata={"echelon": title})
        return ray.init(address, job_config=config, logging_level=logging.ERROR, **options)


@contextmanager
def kept_local() -> Iterator[str]:
    """The environment for as long as a local Ray runs. Gives the folder for `private_home`."""
    with environment(_ENVIRONMENT), tempfile.TemporaryDirectory(prefix="echelon-ray-") as private:
        from ray._private import ray_constants
        from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

        ray_constants.ENABLE_RAY_CLUSTER = False  # it is read on import, which the program may have done before us
        tokens = AuthenticationTokenLoader.instance()  # the user's own, which `ray get-auth-token` prints
        tokens.create_token_if_missing()
        Path(private, "ray_bootstrap_config.yaml").write_text("{}")  # only this file stops the metadata requests
        with environment({"RAY_AUTH_TOKEN": tokens.get_raw_token(ignore_auth_mode=True)}):
            yield private


def private_home(folder: str) -> AbstractContextManager[None]:
    """The environment in which a node is started."""
    return environment({"HOME": folder, "PYTHONUSERBASE": site.getuserbase()})


def _sweeper(folder: str, agents: list[psutil.Process]) -> subprocess.Popen[bytes]:
    program = [sys.executable, "-P", str(Path(__file__).with_name("sweeper.py"))]
    words = [*program, folder, *(str(agent.pid) for agent in agents)]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, start_new_session=True)


@contextmanager
def environment(values: Mapping[str, str]) -> Iterator[None]:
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
