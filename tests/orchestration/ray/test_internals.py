"""Ray's private names still mean what we use them for, and a local Ray stays local and leaves nothing behind.

The Jobs client and the autoscaler's reports need a cluster, and are tested in test_cluster.py and test_growth.py.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray

from echelon.orchestration import RunError
from echelon.orchestration.ray import internals as ray_internals
from echelon.orchestration.ray import local
from tests.rigs import ROOT, alive, start, wait_until

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture
def temporary(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield Path(folder)


def test_only_one_file_uses_rays_private_names_and_none_uses_a_mock():
    private = re.compile(r"\bray(\.\w+)*\._[a-z]|_do_request|unittest")
    files = [
        file for top in PROJECT["tool"]["setuptools"]["package-dir"].values() for file in (ROOT / top).rglob("*.py")
    ]
    assert [file.name for file in files if private.search(file.read_text())] == ["internals.py"]
    assert "unittest" not in Path(ray_internals.__file__).read_text()


def test_rays_version_is_capped_at_the_one_that_is_tested():
    major, minor, *_ = ray.__version__.split(".")
    (required,) = (each for each in PROJECT["project"]["dependencies"] if each.startswith("ray["))
    assert required.endswith(f"<{major}.{int(minor) + 1}")


def test_ray_still_reads_the_names_that_we_set():
    parts = ("_common", "_private", "dashboard/modules/usage_stats")
    source = "".join(file.read_text() for part in parts for file in Path(ray.__path__[0], part).rglob("*.py"))
    variables = ray_internals.LOOPBACK | ray_internals.QUIET | ray_internals.KEEP_VISIBLE_GPUS
    for name in (*variables, *ray_internals.UPLOAD_EVERYTHING, ray_internals.BOOTSTRAP_FILE):
        assert name in source, name
    assert "ray_constants.ENABLE_RAY_CLUSTER" in source
    assert all(map(find_spec, ray_internals.UPLOAD_LOGGERS))


@pytest.mark.slow
def test_a_local_ray_is_as_its_private_names_say_and_leaves_no_folder(temporary):
    with local.local_ray("my title"):
        context, started = ray.get_runtime_context(), ray_internals.started_processes()
        assert [psutil.Process(started[kind][0].pid).name() for kind in ("raylet", "gcs_server")] == [
            "raylet",
            "gcs_server",
        ]
        assert {"its node", "raylet", "gcs_server"} <= {who for who, _ in local._listeners()}
        assert (ray_internals.logs_folder() / "raylet.out").is_file()
        assert ray_internals.logs_folder().is_relative_to(temporary)
        assert ray_internals.node_addresses(context.gcs_address, 30) == ["127.0.0.1"]
        assert ray_internals.user_token() == os.environ["RAY_AUTH_TOKEN"]
        assert [job["Entrypoint"] for job in ray._private.state.jobs()] == ["echelon my title"]
        assert not ray_internals.nodes_are_starting()
    assert list(temporary.iterdir()) == []


def test_the_address_of_a_ray_on_this_machine_is_found(temporary):
    assert ray_internals.address_on_this_machine() is None
    (temporary / "ray").mkdir()
    ray._private.utils.write_ray_address("127.0.0.1:1234")  # as `ray start` does
    assert ray_internals.address_on_this_machine() == "127.0.0.1:1234"


@pytest.mark.slow
def test_a_ray_that_listens_beyond_loopback_is_stopped(temporary, monkeypatch):
    """It only seems to: the sockets that psutil reports are made up."""
    seen = []

    def sockets(process, kind):
        seen.append(process)
        hosts = ["0.0.0.0", "::", "192.0.2.1"] if process.name() == "gcs_server" else ["::ffff:127.0.0.1", "::1"]
        return [SimpleNamespace(laddr=SimpleNamespace(ip=host), status=psutil.CONN_LISTEN) for host in hosts]

    monkeypatch.setattr(psutil.Process, "net_connections", sockets)
    exposed = "(gcs_server on 0.0.0.0, gcs_server on 192.0.2.1, gcs_server on ::), so it was stopped"
    with pytest.raises(RunError, match=re.escape(exposed)), local.local_ray():
        pytest.fail("it was used")
    assert not ray.is_initialized() and list(temporary.iterdir()) == []
    wait_until(lambda: not any(map(alive, seen)), seconds=30)


@pytest.mark.slow
@pytest.mark.parametrize("moment", ["starting", "running"])
def test_a_killed_program_leaves_no_folder_and_no_process_but_its_users_own(temporary, moment):
    program = "from echelon.orchestration.ray.local import local_ray\nwith local_ray(): print(flush=True); input()"
    with start([sys.executable, "-c", program], stdin=subprocess.PIPE) as driver:
        try:
            (log,) = wait_until(lambda: list(temporary.glob("*/session_latest/logs/raylet.out")))
            if moment == "running":
                driver.stdout.readline()
            family = psutil.Process(driver.pid).children(recursive=True)
            reader = subprocess.Popen(
                [sys.executable, "-c", "import sys; sys.stdin.read()", log], stdin=subprocess.PIPE
            )
        finally:
            driver.kill()
    with reader:
        wait_until(lambda: not any(map(alive, family)), seconds=30)
        assert list(temporary.iterdir()) == [] and reader.poll() is None


def test_a_folder_too_deep_for_rays_sockets_is_passed_over_or_if_chosen_refused(tmp_path, monkeypatch):
    monkeypatch.delenv("RAY_TMPDIR", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with local.kept_local() as private:
        assert Path(private).parent == Path("/tmp")
    monkeypatch.setenv("RAY_TMPDIR", str(tmp_path))
    with pytest.raises(RunError, match=r"RAY_TMPDIR .* too long"), local.local_ray():
        pytest.fail("it was used")
