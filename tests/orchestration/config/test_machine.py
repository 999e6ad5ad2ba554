"""What is counted of this machine: container limits, GPUs and its operating system."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from echelon.core import hardware
from echelon.orchestration import InputError
from echelon.orchestration.config import machine
from echelon.orchestration.ray.local import local_ray
from echelon.orchestration.suites.planning import plan_suite
from echelon.orchestration.suites.reading import read_suite
from echelon.orchestration.supervision import pools
from echelon.orchestration.supervision.pools import ThisMachine
from tests.rigs import finish, start, suite_file, tiny_run

GB = 10**9
CONTAINERS = {  # /proc/self/cgroup, the files under /sys/fs/cgroup, and the cores, total GB and available GB
    "none": ("", {}, (64, 500, 400)),
    "v2 without limits": ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, (64, 500, 400)),
    "v2": (
        "0::/",
        {
            "cpu.max": "250000 100000",
            "memory.max": 8 * GB,
            "memory.current": 5 * GB,
            "memory.stat": f"anon {2 * GB}\nactive_file {GB}\ninactive_file {2 * GB}",
        },
        (2, 8, 6),
    ),
    "v2, limited higher up": (
        "0::/job/step/task",
        {"job/cpu.max": "400000 100000", "job/step/task/cpu.max": "800000 100000", "job/step/memory.max": 4 * GB},
        (4, 4, 4),
    ),
    "part of a core": ("0::/", {"cpu.max": "50000 100000"}, (1, 500, 400)),
    "more than the host": ("0::/", {"cpu.max": "9900000 100000", "memory.max": 900 * GB}, (64, 500, 400)),
    "v1, whose own group is mounted as the top": (
        "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
        {
            "cpu/cpu.cfs_quota_us": 300000,
            "cpu/cpu.cfs_period_us": 100000,
            "memory/memory.limit_in_bytes": 6 * GB,
            "memory/memory.usage_in_bytes": 3 * GB,
            "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}",
        },
        (3, 6, 4),
    ),
    "v1 without limits": (
        "4:memory:/\n2:cpu:/",
        {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100000, "memory/memory.limit_in_bytes": 2**63 - 4096},
        (64, 500, 400),
    ),
}


@pytest.fixture
def contain(tmp_path, monkeypatch):
    """Puts the process on a host with 64 cores and 500 GB, in the given control groups."""

    def contain(membership="", files=None):
        for name, content in {"membership": membership, **(files or {})}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(str(content))
        monkeypatch.setattr(hardware, "_MEMBERSHIP", tmp_path / "membership")
        monkeypatch.setattr(hardware, "_GROUPS", tmp_path)
        monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda _: range(64))
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=500 * GB, available=400 * GB))

    return contain


@pytest.fixture
def two_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    monkeypatch.setattr(machine, "_cuda_devices", lambda: 2)


def launches(tmp_path, **keys):
    return plan_suite(read_suite(str(suite_file(tmp_path / "s.toml", **keys)), []))


def fill(pool, waiting):
    allocations = []
    while len(allocations) < len(waiting) and pool.has_room(waiting[len(allocations)], 0):
        allocations.append(pool.ask(waiting[len(allocations)], len(waiting)))
    return allocations


@pytest.mark.parametrize("case", CONTAINERS)
def test_cores_and_memory_are_those_of_the_container(contain, case):
    membership, files, expected = CONTAINERS[case]
    contain(membership, files)
    assert (hardware.cores(), hardware.total_memory() / GB, hardware.available_memory() / GB) == expected


def test_a_run_that_fits_the_host_but_not_the_container_is_refused(tmp_path, contain):
    contain("0::/", {"memory.max": GB})
    with pytest.raises(InputError, match=r"this machine has 1\.0 GB"):
        tiny_run(tmp_path / "run", settings={"replay_steps": 10**8})


@pytest.mark.parametrize(("limit", "at_once"), [({"cpu.max": "300000 100000"}, 3), ({"memory.max": GB}, 1), ({}, 9)])
def test_a_suite_starts_as_many_runs_as_its_container_holds(tmp_path, contain, limit, at_once):
    contain("0::/", limit)
    assert len(fill(ThisMachine(on_ray=False), launches(tmp_path, seeds=9))) == at_once


def test_a_suite_spreads_its_learners_over_the_gpus_and_puts_four_on_each(tmp_path, contain, two_gpus):
    contain()
    pool, waiting = ThisMachine(on_ray=False), launches(tmp_path, seeds=64, device="cuda")
    first = fill(pool, waiting[:2])
    assert pool.gpu_loads == {"3": 0.25, "5": 0.25}
    further = fill(pool, waiting)
    assert len(further) == 6 and pool.gpu_loads == {"3": 1, "5": 1}
    assert {allocation.collectors for allocation in further} == {
        3
    }  # the runs that wait for a GPU leave their cores to these
    assert pool.has_room(launches(tmp_path)[0], 0)  # on the CPU
    first[1].close()
    assert pool.gpu_loads == {"3": 1, "5": 0.75}
    assert len(fill(pool, waiting)) == 1 and pool.gpu_loads == {"3": 1, "5": 1}


def devices_seen(pool, waiting, placement_of):
    seen = []
    for launch in waiting:
        with placement_of(pool.ask(launch, len(waiting)), launch) as placement:
            worker = placement.host("learner", lambda: SimpleNamespace(getenv=os.getenv), gpu=True)
            seen.append(worker.send("getenv", "CUDA_VISIBLE_DEVICES").result())
    return seen


@pytest.fixture
def of_driver(monkeypatch):
    """Gives the placement in which an allocation would start its driver."""
    monkeypatch.setattr(pools, "PolledLaunch", lambda specs, placement, driver: placement)
    return lambda allocation, launch: allocation.start([])


def of_workers(allocation, launch):
    return allocation.for_workers(launch.runs[0])()


@pytest.mark.slow
def test_without_ray_each_driver_sees_only_its_gpu(tmp_path, two_gpus, of_driver):
    waiting = launches(tmp_path, seeds=2, device="cuda")
    assert devices_seen(ThisMachine(on_ray=False), waiting, of_driver) == ["3", "5"]


@pytest.mark.slow
@pytest.mark.thorough
def test_on_ray_each_learner_sees_only_its_gpu(tmp_path, two_gpus, of_driver):
    pool, waiting = ThisMachine(on_ray=True), launches(tmp_path, seeds=2, device="cuda")
    with local_ray():
        assert devices_seen(pool, waiting[:1], of_driver) == ["3"]
        assert devices_seen(pool, waiting[1:], of_workers) == ["5"]


@pytest.mark.slow
def test_windows_is_refused_with_the_cure():
    program = "import sys; sys.platform = 'win32'; sys.modules['fcntl'] = None\n"
    result = finish(start([sys.executable, "-c", program + "from echelon.orchestration import load"]))
    assert "does not run on Windows" in result.stderr and "WSL" in result.stderr and "fcntl" not in result.stderr
