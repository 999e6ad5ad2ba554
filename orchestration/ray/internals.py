"""All that Echelon uses of Ray beyond its public API.

Ray may rename any of it, so pyproject.toml caps Ray's version. Before raising the cap, run
tests/orchestration/ray/test_internals.py on the new one. Ray is imported only on use, since it may be absent.
"""

import json
import logging
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

LOOPBACK = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # on any system, this is what keeps Ray on loopback
QUIET = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_USAGE_STATS_REPORT_URL": ""}
BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"  # only this file in the home folder stops the metadata requests
KEEP_VISIBLE_GPUS = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}
UPLOAD_EVERYTHING = {"RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": ""}
UPLOAD_LOGGERS = ("ray.dashboard.modules.dashboard_sdk", "ray._private.runtime_env.packaging")


def _module(name: str) -> Any:
    return import_module(f"ray.{name}")


def keep_to_loopback() -> None:
    """Keeps Ray on loopback even if the program imported it before `LOOPBACK` was set, which is when it is read."""
    _module("_private.ray_constants").ENABLE_RAY_CLUSTER = False


def user_token() -> str:
    """Returns the token that `ray get-auth-token` prints. It is made if there is none."""
    loader = _module("_raylet").AuthenticationTokenLoader.instance()
    loader.create_token_if_missing()
    return loader.get_raw_token(ignore_auth_mode=True)


def temporary_folder_option(folder: str) -> dict[str, Any]:
    """Returns the keyword that tells `ray.init` where to keep its temporary files."""
    return {"_temp_dir": folder}


@contextmanager
def entrypoint_named(name: str) -> Iterator[None]:
    """Makes `ray.init` publish this name in place of the command line."""
    utils = _module("_private.utils")
    original = utils.get_entrypoint_name
    utils.get_entrypoint_name = lambda: name
    try:
        yield
    finally:
        utils.get_entrypoint_name = original


def started_processes() -> dict[str, list[subprocess.Popen[bytes]]]:
    """Returns Ray's processes that this one started, by kind, such as "raylet"."""
    node = _module("_private.worker")._global_node
    started = node.all_processes if node else {}
    return {kind: [each.process for each in group] for kind, group in list(started.items())}


def logs_folder() -> Path:
    """Returns this node's folder of logs, whose files the dashboard serves."""
    return Path(_module("_private.worker")._global_node.get_logs_dir_path())


def address_on_this_machine() -> str | None:
    """Returns HOST:PORT of the head that `ray.init("auto")` would join."""
    return _module("_private.services").find_bootstrap_address(None)


def node_addresses(head: str, timeout: float) -> list[str]:
    """Returns the IP addresses of a cluster's nodes, without joining it."""
    nodes = _module("_raylet").GcsClient(address=head).get_all_node_info(timeout=timeout)
    return [node.node_manager_address for node in nodes.values()]


def nodes_are_starting() -> bool:
    """Returns whether an autoscaler reports nodes that it has asked for and that have not joined yet."""
    import ray

    status = _module("autoscaler.v2.sdk").get_cluster_status(ray.get_runtime_context().gcs_address)
    if status.pending_launches or status.pending_nodes:
        return True
    key = _module("_private.ray_constants").DEBUG_AUTOSCALING_STATUS  # where version 1 of the autoscaler reports
    stored = _module("experimental.internal_kv")._internal_kv_get(key)
    report = json.loads(stored or "{}").get("autoscaler_report", {})
    return bool(report.get("pending_launches") or report.get("pending_nodes"))


def jobs_client(address: str, timeout: tuple[float, float]) -> Any:
    """Returns Ray's `JobSubmissionClient`, but quiet, with deadlines to connect and to answer, and with `download`."""
    from ray.job_submission import JobSubmissionClient

    class Client(JobSubmissionClient):
        def _do_request(self, *args: Any, **options: Any) -> Any:
            return super()._do_request(*args, timeout=timeout, **options)

        def download(self, node: str, name: str, seconds: float) -> Any:
            """Returns a streamed response with a file of the node's `logs_folder`."""
            query = {"node_id": node, "filename": name, "lines": -1, "timeout": seconds}
            return self._do_request("GET", "/api/v0/logs/file", params=query, stream=True)

    for name in UPLOAD_LOGGERS:
        logging.getLogger(name).setLevel(logging.ERROR)
    return Client(address)
