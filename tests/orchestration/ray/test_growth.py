"""A real cluster whose head has no CPUs, as in deploy/kubernetes. The tests add nodes in an autoscaler's place."""

import json
import os
import time
from contextlib import closing

import pytest
import ray
import requests
from ray.core.generated.autoscaler_pb2 import AutoscalingState
from ray.experimental import internal_kv

from echelon.orchestration import InputError, Jobs, load
from echelon.orchestration.placement.resources import Resources
from echelon.orchestration.ray import cluster as clusters
from echelon.orchestration.ray import internals as ray_internals
from echelon.orchestration.ray.joining import joined
from echelon.orchestration.ray.reservation import Reservation, TooLarge
from tests import servers
from tests.rigs import REACH, ROOT, essence, tiny, tiny_run, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def nodes():
    with servers.ray_cluster(cpus=0, no_monitor=True) as nodes:  # Ray's monitor would overwrite the tests' reports
        yield nodes


@pytest.fixture(autouse=True)
def only_the_head(nodes):
    yield
    report(nodes)
    for node in [node for node in nodes.family if node is not nodes.head]:
        nodes.kill(node)
    wait_until(lambda: sum(node["state"] == "ALIVE" for node in listed(nodes, "nodes")) == 1, every=0.3)


@pytest.fixture
def cluster(nodes, monkeypatch):
    monkeypatch.setattr(clusters, "_JOIN_SECONDS", 0.2)
    with joined(nodes.address, "test", None, print) as cluster:
        yield cluster


def listed(nodes, kind):
    headers = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    answer = requests.get(f"{nodes.dashboard}/api/v0/{kind}?detail=1", headers=headers, timeout=30)
    return answer.json()["data"]["result"]["result"]


def demand(nodes):
    """The CPUs of the placement groups that wait, which an autoscaler would add."""
    waiting = [group for group in listed(nodes, "placement_groups") if group["state"] == "PENDING"]
    return sum(bundle["unit_resources"].get("CPU", 0) for group in waiting for bundle in group["bundles"])


def report(nodes, **state):
    """As version 2 of the autoscaler does."""
    message = AutoscalingState(autoscaler_state_version=time.monotonic_ns(), **state)
    ray._raylet.GcsClient(address=nodes.address).report_autoscaling_state(message.SerializeToString())


def collectors(count):
    return {f"collector-{i}": Resources(cpus=1) for i in range(count)}


def test_a_job_on_a_cluster_without_cpus_shows_its_demand_and_runs_on_the_nodes_that_join(tmp_path, nodes, monkeypatch):
    monkeypatch.chdir(ROOT)
    jobs, out = Jobs(nodes.dashboard), tmp_path / "run"
    report(nodes, pending_instances=[{"instance_id": "slow"}])  # so the job waits, however long a node takes to start
    job = jobs.submit_train("hiro", REACH, out=out, settings=tiny(), collectors=3, ship=["tests/toys.py"])

    def asks_for(cpus):
        assert jobs.info(job)["state"] in ("pending", "running"), next(jobs.logs(job))
        return demand(nodes) == cpus

    wait_until(lambda: asks_for(2), every=0.3)  # a learner and one collector
    nodes.add(cpus=2)
    wait_until(lambda: asks_for(4), every=0.3)
    nodes.add(cpus=2)
    said = "".join(jobs.logs(job, follow=True))
    assert jobs.info(job)["state"] == "succeeded" and "instead of" not in said, said
    assert essence(load(out)) == essence(tiny_run(tmp_path / "alone"))


def test_without_any_node_a_run_is_refused_after_its_timeout_and_its_demand_is_withdrawn(nodes, cluster):
    with pytest.raises(InputError, match=r"mine needs 2 CPUs.* with 0 CPUs.* joined in 1 s.*timeout_seconds"):
        cluster.check_fits([("mine", collectors(2))], patience=1)
    with (
        closing(Reservation(cluster, "mine", collectors, 2, 1)) as room,
        pytest.raises(TooLarge, match="joined in 1 s"),
    ):
        wait_until(room.ready)
    wait_until(lambda: demand(nodes) == 0)


def test_collectors_are_left_out_and_runs_refused_only_once_no_node_is_starting(nodes, cluster):
    nodes.add(cpus=2)
    wait_until(lambda: cluster.size.cpus == 2)
    report(nodes, pending_instances=[{"instance_id": "slow"}])
    with pytest.raises(InputError, match="joined in 1 s"):  # nodes that never come do not hold it for ever
        cluster.check_fits([("mine", collectors(3))], patience=1)
    with closing(Reservation(cluster, "mine", collectors, 5, 600)) as room:
        for _ in range(10):
            assert not room.ready() and demand(nodes) == 5
            time.sleep(0.1)
        report(nodes)
        wait_until(room.ready)
        assert room.collectors == 2
    with pytest.raises(InputError, match=r"needs 3 CPUs.*No node has joined or begun to start.*autoscaler's limits"):
        cluster.check_fits([("mine", collectors(3))])


def test_both_versions_of_the_autoscaler_are_understood(nodes, cluster):
    from ray.autoscaler._private.autoscaler import AutoscalerSummary

    assert not ray_internals.nodes_are_starting()
    report(nodes, pending_instance_requests=[{"ray_node_type_name": "cpu", "count": 1}])
    assert ray_internals.nodes_are_starting()
    report(nodes)
    for pending, launches in ([("10.0.0.2", "cpu", "waiting")], {}), ([], {"cpu": 1}), ([], {}):
        summary = vars(AutoscalerSummary({}, {}, pending_nodes=pending, pending_launches=launches, failed_nodes=[]))
        stored = json.dumps({"autoscaler_report": summary}, default=vars)
        internal_kv._internal_kv_put(ray._private.ray_constants.DEBUG_AUTOSCALING_STATUS, stored, overwrite=True)
        assert ray_internals.nodes_are_starting() == bool(pending or launches)
